package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.rdma.sim.Behaviour;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimCompletionQueue;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimId;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.rdma.verbs.DeviceEvent;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.FieldSource;

/** What a device's asynchronous events do to queues and listeners. Unless a test lets time pass, no timer helps. */
@ParameterizedClass(name = "{0}")
@FieldSource(OnEveryDevice.PROFILES)
class AsyncEventTest {
    private static final InetAddress OTHER = InetAddress.ofLiteral("198.51.100.1");
    private static final InetAddress ANY = InetAddress.ofLiteral("0.0.0.0");

    @Parameter
    DeviceProfile profile;

    @ParameterizedTest
    @EnumSource(names = {"QP_FATAL", "QP_REQ_ERR", "QP_ACCESS_ERR"})
    void aFatalEventEndsItsQueueAloneWhereTheFlushWaitsForIt(DeviceEvent.Type type) throws IOException {
        Rig rig = new Rig(flushingAfterTheEvent());
        TestHost other = rig.connect(4);
        TestHost host = rig.connect(other.session, 2, 4);
        SimQueuePair pair = rig.hostPair();

        pair.fail(type);
        rig.platform.settle();

        assertThat(host.reason).contains("IBV_EVENT_" + type, "queue pair " + pair.number() + " of host0");
        assertThat(host.drained).isTrue();
        assertServes(other);
        rig.closeAndCheck();
    }

    @Test
    void anEventThatComesBeforeTheQueueIsAttachedIsKept() throws IOException {
        Rig rig = new Rig(profile);
        rig.platform.pause(rig.hostReactor, true);
        TestHost host = rig.dial(rig.session(), 1, 4);
        while (rig.hostDevice.queuePairs().isEmpty()) {
            rig.platform.pause(rig.targetReactor, true);
            assertThat(rig.platform.step()).isTrue();
        }
        rig.platform.pause(rig.hostReactor, false);
        rig.platform.settle();
        rig.hostDevice.report(new DeviceEvent(DeviceEvent.Type.QP_FATAL, rig.hostPair(), 0));
        rig.platform.settle();
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.settle();

        assertThat(
                        host.connected.isCompletedExceptionally()
                                ? host.connected.exceptionNow().getMessage()
                                : host.reason)
                .contains("IBV_EVENT_QP_FATAL");
        rig.closeAndCheck();
    }

    @Test
    void aSilentCompletionQueueEndsItsQueuesAndGetsNoNewOnes() throws IOException {
        Rig rig = new Rig(profile);
        TestHost first = rig.connect(4);
        TestHost second = rig.connect(first.session, 2, 4);
        SimCompletionQueue broken = rig.hostPair().completions;

        broken.fail();
        rig.platform.settle();

        assertThat(first.reason).contains("IBV_EVENT_CQ_ERR", "host0");
        assertThat(second.reason).contains("IBV_EVENT_CQ_ERR", "host0");
        TestHost later = rig.connect(first.session, 3, 4);
        assertThat(rig.hostDevice.completionQueues()).contains(broken).hasSize(2);
        assertServes(later);
        rig.closeAndCheck();
    }

    @Test
    void aFailedDeviceEndsItsQueuesAndItsListenerButNotAWildcardListener() throws IOException {
        Rig rig = new Rig(profile);
        rig.targetMachine.addDevice("target1", profile, OTHER);
        rig.connect(4);
        rig.listen(ANY, 4421);
        rig.connect(rig.session(Rig.TARGET, 4421, null, -1), 1, 4);
        TestHost elsewhere = rig.connect(rig.session(OTHER, 4421, null, -1), 1, 4);

        rig.targetDevice.fail();
        rig.platform.settle();

        assertThat(rig.targets.subList(0, 2))
                .allSatisfy(end -> assertThat(end.reason).contains("IBV_EVENT_DEVICE_FATAL", "target0"));
        assertThat(rig.notices).singleElement().asString().contains("IBV_EVENT_DEVICE_FATAL", "target0");
        assertServes(elsewhere);
        rig.closeAndCheck();
    }

    @Test
    void aDeviceWhoseEventsCannotBeReadEndsItsQueuesAndIsLeftAlone() throws IOException {
        Rig rig = new Rig(profile);
        rig.connect(4);
        rig.targetDevice.failCalls("ibv_get_async_event", Errno.EIO, Integer.MAX_VALUE);

        rig.targetDevice.report(new DeviceEvent(DeviceEvent.Type.SM_CHANGE, null, 1));
        rig.platform.settle(); // The descriptor stays readable, so watching it would never come to rest.

        assertThat(rig.target().reason).contains("target0 was removed");
        assertThat(rig.notices).containsExactly("the RDMA device target0 was removed");
        rig.closeAndCheck();
    }

    @Test
    void eventsOfOtherLibrariesAndOfThePortEndNothing() throws IOException {
        Rig rig = new Rig(profile);
        TestHost host = rig.connect(4);

        for (DeviceEvent.Type type : DeviceEvent.Type.values()) {
            if (type != DeviceEvent.Type.DEVICE_FATAL) {
                rig.targetDevice.report(new DeviceEvent(type, null, 1));
            }
        }
        rig.platform.settle();

        assertThat(rig.notices).isEmpty();
        assertServes(host);
        rig.closeAndCheck();
    }

    @Test
    void eventsAreStillReadAfterTheFirstControlReactorHasStopped() throws IOException {
        Rig rig = new Rig(flushingAfterTheEvent());
        Reactor first = rig.platform.startControlReactor("first");
        TransportListener listener = rig.targetTransport.listen(
                rig.platform, first, TransportListener.Settings.of(new InetSocketAddress(Rig.TARGET, 4421)), rig);
        rig.connect(4);
        CompletableFuture<Void> closed =
                CompletableFuture.completedFuture(listener).thenComposeAsync(TransportListener::close, first);
        rig.platform.settle();
        assertThat(closed).isCompleted();
        first.stop();

        rig.targetPair().fail();
        rig.platform.settle();

        assertThat(rig.target().reason).contains("IBV_EVENT_QP_FATAL");
        rig.closeAndCheck();
    }

    @Test
    void aMessageBeforeTheEndOfTheHandshakeEstablishesTheConnection() throws IOException {
        Rig rig = new Rig(profile);
        HostSession session = rig.session();
        rig.dial(session, 1, 4);
        while (rig.targetDevice.queuePairs().isEmpty()) {
            assertThat(rig.platform.step()).isTrue();
        }
        SimId passive = rig.targetPair().id();
        passive.holdEvents(true);
        rig.platform.settle();
        assertThat(passive.isEstablished()).isFalse();

        rig.targetDevice.report(new DeviceEvent(DeviceEvent.Type.COMM_EST, rig.targetPair(), 0));
        rig.platform.settle();

        assertThat(passive.isEstablished()).isTrue();
        rig.closeAndCheck();
    }

    @Test
    void aListenerIsLostWhenItsAddressIsOnAnotherDevice() throws IOException {
        Rig rig = new Rig(profile);
        SimDevice other = rig.targetMachine.addDevice("target1", profile, OTHER);
        SimDevice away = rig.fabric.addMachine().addDevice("away", profile);
        rig.listen(Rig.TARGET, 4420);

        rig.targetDevice.moveAddress(Rig.TARGET, away);
        rig.targetDevice.report(new DeviceEvent(DeviceEvent.Type.GID_CHANGE, null, 1));
        rig.platform.pass(Duration.ofSeconds(5));
        assertThat(rig.notices).as("the address may come back").isEmpty();
        away.moveAddress(Rig.TARGET, other);
        rig.platform.pass(Duration.ofSeconds(2));

        assertThat(rig.notices).containsExactly("the address moved from target0 to target1");
        rig.closeAndCheck();
    }

    /** A flush that comes first ends the queue by itself, and the event then only reaches the log. */
    private DeviceProfile flushingAfterTheEvent() {
        return profile.with(Behaviour.FLUSH_WAITS_FOR_EVENT).without(Behaviour.MAY_NEVER_FLUSH);
    }

    private static void assertServes(TestHost host) {
        host.submit(0, Opcode.READ, 4096);
        assertThat(host.statuses).containsExactly(Status.SUCCESS);
    }
}
