package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimQueuePair;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Control calls that take simulated time, as commands to a device's firmware do. */
class SlowDeviceTest {
    private static final Duration SLOW = Duration.ofSeconds(1);
    private static final Duration STUCK = Duration.ofSeconds(8);
    private static final InetAddress OTHER = InetAddress.ofLiteral("198.51.100.1");

    @Test
    void queuesThatEndTogetherMakeFewCallsAtATimeAndCutsOvertakeReleases() throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5);
        connect(rig, rig.session(), 60);
        List<TestTarget> earlier = rig.targets.subList(0, 30);
        rig.targetDevice.calls.take(SLOW, "ibv_modify_qp", "ibv_destroy_qp");
        rig.on(rig.targetReactor, () -> earlier.forEach(end -> end.queue.disconnect()));
        rig.platform.pass(SLOW.multipliedBy(5).dividedBy(2));

        rig.on(rig.targetReactor, () -> rig.targets.subList(30, 60).forEach(end -> end.queue.disconnect()));
        rig.platform.pass(SLOW.multipliedBy(3));

        assertThat(rig.targetDevice.queuePairs()).allMatch(SimQueuePair::isFailed);
        assertThat(earlier).anyMatch(end -> !end.destroyed.isDone());
        rig.platform.pass(Duration.ofMinutes(1));
        assertThat(rig.targetDevice.calls.mostWaiting()).isBetween(8, 16);
        assertThat(rig.targets).allMatch(end -> end.destroyed.isDone());
        finish(rig);
    }

    @Test
    void stuckConnectsHoldUpNeitherACutNorAnotherDevice() throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5);
        rig.targetMachine.addDevice("target1", DeviceProfile.MLX5, OTHER);
        rig.listen(InetAddress.ofLiteral("0.0.0.0"), 4420);
        HostSession session = rig.session();
        rig.connect(session, 1, 4);
        TestTarget established = rig.target();
        SimQueuePair pair = rig.targetPair();
        rig.targetDevice.calls.take(STUCK, "rdma_create_qp");
        IntStream.range(2, 30).forEach(id -> rig.dial(session, id, 2));
        rig.platform.settle();
        assertThat(rig.targetDevice.calls.waiting()).isBetween(1, 15);

        rig.on(rig.targetReactor, established.queue::disconnect);
        assertThat(pair.isFailed()).isTrue();
        assertThat(established.destroyed).isCompleted();
        TestHost elsewhere = rig.connect(rig.session(OTHER, 4420, null, -1), 1, 4);
        elsewhere.submit(0, Opcode.READ, 512);
        assertThat(elsewhere.statuses).containsExactly(Status.SUCCESS);
        finish(rig);
    }

    /** Soft iWARP opens its TCP connection inside the call, which takes minutes if the target is gone. */
    @Test
    void iwarpConnectsThatWaitForTheNetworkHoldUpNoOtherConnect() throws IOException {
        Rig rig = new Rig(DeviceProfile.SIW);
        HostSession session = rig.session();
        rig.hostDevice.calls.take(STUCK, "rdma_connect");

        IntStream.range(1, 21).forEach(id -> rig.dial(session, id, 2));
        rig.platform.settle();

        assertThat(rig.hostDevice.calls.waiting()).isEqualTo(20);
        finish(rig);
    }

    @Test
    void aListenerClosesWhileItStillQueriesTheDeviceOfARequest() throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5);
        HostSession session = rig.session();
        rig.targetDevice.calls.take(SLOW, "ibv_query_device");
        TestHost host = rig.dial(session, 1, 4);
        rig.platform.settle();

        var closed = rig.call(rig.listeners.getFirst()::close);
        rig.platform.pass(SLOW);

        assertThat(closed).isCompleted();
        assertThat(rig.requests).isEmpty();
        assertThat(host.connected).isCompletedExceptionally();
        finish(rig);
    }

    @Test
    void aCompletionQueueIsPolledOnlyBetweenTheDestroysOfQueuePairsThatDidNotFlush() throws IOException {
        Rig rig = new Rig(DeviceProfile.CXGB4);
        HostSession session = rig.session();
        List<TestHost> ending = connect(rig, session, 20);
        rig.hostDevice.queuePairs().forEach(pair -> pair.holdFlush(true));
        TestHost healthy = rig.connect(session, 21, 4);
        rig.hostDevice.calls.take(SLOW, "ibv_destroy_qp");
        rig.on(rig.hostReactor, () -> ending.forEach(host -> host.queue.disconnect()));
        rig.platform.pass(SLOW.dividedBy(2));
        long polls = rig.hostDevice.polls();

        healthy.submit(0, Opcode.READ, 512);
        assertThat(rig.hostDevice.calls.waiting()).isPositive();
        assertThat(rig.hostDevice.polls()).isEqualTo(polls);
        rig.platform.pass(SLOW);

        assertThat(healthy.statuses).containsExactly(Status.SUCCESS);
        assertThat(ending).anyMatch(host -> !host.drained);
        finish(rig);
    }

    /** SoftRoCE waits up to 50 s for the last reference to a queue pair. */
    @ParameterizedTest
    @MethodSource
    void aStuckDestroyHoldsUpNoOtherQueue(DeviceProfile device) throws IOException {
        Rig rig = new Rig(device);
        TestHost ending = rig.connect(4);
        SimQueuePair stuck = rig.hostPair();
        TestHost healthy = rig.connect(ending.session, 2, 4);
        assertThat(rig.hostPair().completions).isSameAs(stuck.completions);
        stuck.holdFlush(true);
        rig.hostDevice.calls.take(STUCK, "ibv_destroy_qp");
        rig.on(rig.hostReactor, ending.queue::disconnect);
        rig.platform.pass(SLOW);

        healthy.submit(0, Opcode.READ, 512);

        assertThat(healthy.statuses).containsExactly(Status.SUCCESS);
        assertThat(rig.hostDevice.calls.waiting()).isOne();
        assertThat(ending.drained).isFalse();
        finish(rig);
    }

    static Stream<DeviceProfile> aStuckDestroyHoldsUpNoOtherQueue() {
        return Stream.of(
                DeviceProfile.MLX5,
                DeviceProfile.E810_ROCE,
                DeviceProfile.BNXT_RE,
                DeviceProfile.RXE,
                DeviceProfile.SIW);
    }

    @Test
    void aReactorThatWasHeldUpReadsTheFlushBeforeItGivesUpOnIt() throws IOException {
        Rig rig = new Rig(DeviceProfile.CXGB4);
        TestHost ending = rig.connect(128);
        rig.hostPair().holdFlush(true);
        rig.on(rig.hostReactor, ending.queue::disconnect);
        rig.platform.pause(rig.hostReactor, true);
        rig.hostPair().holdFlush(false);
        rig.hostDevice.calls.take(STUCK, "ibv_destroy_qp");
        rig.platform.pass(SLOW);

        rig.platform.pause(rig.hostReactor, false);
        rig.platform.settle();

        assertThat(ending.drained).isTrue();
        finish(rig);
    }

    private static List<TestHost> connect(Rig rig, HostSession session, int count) {
        List<TestHost> hosts = IntStream.range(1, count + 1)
                .mapToObj(id -> rig.dial(session, id, 2))
                .toList();
        rig.platform.settle();
        assertThat(hosts).allSatisfy(host -> assertThat(host.connected).isCompleted());
        return hosts;
    }

    private static void finish(Rig rig) {
        rig.targetDevice.calls.take(Duration.ZERO);
        rig.hostDevice.calls.take(Duration.ZERO);
        rig.platform.pass(STUCK);
        rig.closeAndCheck();
    }
}
