package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.rdma.sim.Behaviour;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.rdma.sim.SimSharedReceiveQueue;
import io.nvmf4j.rdma.target.TargetLayout;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A target whose queues share their receives. */
class SharedReceivesTest {
    private static final int BUFFERS = 32;
    private static final Duration TEARDOWN = Duration.ofSeconds(1);

    private Rig rig;

    /** Each has a shared receive queue that is much smaller than a few queues. */
    static List<DeviceProfile> devices() {
        return List.of(small(DeviceProfile.MLX5), small(DeviceProfile.BNXT_RE), small(DeviceProfile.RXE));
    }

    private static DeviceProfile small(DeviceProfile profile) {
        return profile.withSharedReceives(BUFFERS, 2);
    }

    @AfterEach
    void nothingLeaks() {
        rig.closeAndCheck();
    }

    @OnEveryDevice
    void theyAreUsedWhereTheDeviceHasThemExceptOnIwarp(DeviceProfile profile) throws IOException {
        rig = new Rig(profile);
        rig.connect(4);
        rig.connect(4);
        boolean expected = !profile.iwarp() && profile.limits().sharedReceives() > 0;
        assertThat(rig.targetDevice.sharedReceiveQueues()).hasSize(expected ? 1 : 0);
        assertThat(rig.targetPair().minRnrTimer()).isEqualTo(expected ? 12 : 0);
    }

    @Test
    void aSettingTurnsThemOff() throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        rig.targetSettings = new RdmaSettings(null, true, false);
        assertServed(rig.connect(4));
        assertThat(rig.targetDevice.sharedReceiveQueues()).isEmpty();
    }

    @Test
    void aFurtherQueuePinsOnlyItsResponsesOnSoftRoce() throws IOException {
        rig = new Rig(DeviceProfile.RXE);
        rig.connect(32);
        long before = rig.targetMachine.memlock.pinnedBytes();
        assertServed(rig.connect(32));
        assertThat(rig.targetMachine.memlock.pinnedBytes() - before).isEqualTo(4096);
        var layout = new TargetLayout(DeviceProfile.RXE.limits(), RdmaSettings.DEFAULTS, 32 << 20, 4096);
        assertThat(layout.pinnedBytesPerQueue(256)).isLessThan(32 << 10);
    }

    @Property(tries = 30, seed = "4420")
    void queuesWithMoreCommandsThanBuffersAreAllAnswered(@ForAll long seed) throws IOException {
        rig = new Rig(devices().get(Math.floorMod(seed, 3)), seed);
        List<TestHost> hosts = List.of(rig.connect(32), rig.connect(32), rig.connect(2), rig.connect(17));
        hosts.forEach(host -> host.load(100));
        rig.platform.settle();
        assertThat(hosts)
                .allSatisfy(host -> assertThat(host.statuses).hasSize(100).containsOnly(Status.SUCCESS));
        assertThat(shared().posted()).isEqualTo(BUFFERS);
        rig.closeAndCheck();
    }

    @ParameterizedTest
    @MethodSource("devices")
    void hostsThatParkWritesKeepOnlyTheirShareAndLoseNoData(DeviceProfile profile) throws IOException {
        rig = new Rig(profile);
        TestHost healthy = rig.connect(4);
        List<Integer> posted = new ArrayList<>();
        List<TestHost> parked = new ArrayList<>();
        for (int address = 10; address < 13; address++) {
            HostSession session = sessionFrom(address);
            parked.add(park(rig.connect(session, 1, 32), 31));
            parked.add(park(rig.connect(session, 2, 32), 31));
            posted.add(shared().posted());
        }
        assertThat(posted).containsExactly(BUFFERS - BUFFERS / 8, BUFFERS - BUFFERS / 4, BUFFERS - BUFFERS / 4);
        assertThat(rig.counters.get(Counter.SHARED_RECEIVE_COPIES)).isEqualTo(6 * 31 - BUFFERS / 4);
        assertServed(healthy);
        rig.on(rig.targetReactor, () -> rig.targets.forEach(TestTarget::answerParked));
        assertThat(parked).allSatisfy(host -> assertThat(host.statuses).hasSize(31));
        assertThat(shared().posted()).isEqualTo(BUFFERS);
    }

    @Test
    void aBufferThatABackendStillReadsComesBackOnlyWhenItsQueueIsDestroyed() throws IOException {
        rig = new Rig(small(DeviceProfile.MLX5));
        TestHost healthy = rig.connect(32);
        TestHost leaving = park(rig.connect(8), 4);
        TestTarget hung = rig.target();
        hung.destroysWhenDrained = false;
        leave(leaving);
        assertThat(hung.drained).isTrue();
        assertServed(healthy);
        assertThat(hung.parked).hasSize(4).allSatisfy(Rig::checkPattern);
        assertThat(shared().posted()).isEqualTo(BUFFERS - 4);
        rig.on(rig.targetReactor, () -> hung.destroyed = hung.queue.destroy());
        assertThat(shared().posted()).isEqualTo(BUFFERS);
    }

    @Test
    void aHostThatExceedsItsQueueSizeIsDisconnected() throws IOException {
        rig = new Rig(small(DeviceProfile.MLX5));
        TestHost healthy = rig.connect(32);
        park(rig.connect(4), 3);
        rig.hostPair().tamper(command -> Arrays.copyOf(command, Command.BYTES + 512));
        sendUnasked(rig.hostPair());
        assertThat(rig.target().parked).hasSize(4);
        sendUnasked(rig.hostPair());
        assertThat(rig.target().reason).contains("more than the 4 commands");
        assertThat(rig.target().broken).isTrue();
        assertServed(healthy);
        assertThat(shared().posted()).isEqualTo(BUFFERS);
    }

    @ParameterizedTest
    @MethodSource("devices")
    void queuesThatEndUnderLoadLoseNoBuffer(DeviceProfile profile) throws IOException {
        rig = new Rig(profile.without(Behaviour.LOSES_CUT_RECEIVES));
        TestHost staying = rig.connect(32);
        for (int round = 0; round < 40; round++) {
            TestHost host = rig.connect(8);
            host.load(100);
            IntStream.range(0, 7 * round).forEach(_ -> rig.platform.step());
            rig.targetReactor.execute(rig.target().queue::disconnect);
            rig.platform.pass(TEARDOWN);
        }
        assertServed(staying);
        assertThat(shared().lost()).isZero();
        assertThat(shared().posted()).isEqualTo(BUFFERS);
    }

    @Test
    void aDrainWaitsForTheLastWqeEventAndNeedsNoTimeoutThen() throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        rig.connect(4);
        rig.targetPair().holdFlush(true);
        rig.on(rig.targetReactor, rig.target().queue::disconnect);
        assertThat(rig.target().drained).isFalse();
        rig.targetPair().holdFlush(false);
        rig.platform.settle();
        assertThat(rig.target().destroyed).isCompleted();
    }

    @Test
    void queuePairsThatEachLoseABufferNeverDrainIt() throws IOException {
        rig = new Rig(small(DeviceProfile.RXE));
        TestHost staying = rig.connect(2);
        SimSharedReceiveQueue first = shared();
        for (int round = 0; round < 4 * BUFFERS; round++) {
            TestHost host = rig.connect(2);
            if (round % 40 >= 20) {
                host.submit(0, Opcode.FLUSH, 0);
                assertThat(host.statuses).hasSize(1);
            }
            rig.hostPair().stallInNextMessage();
            host.submit(0, Opcode.WRITE, 4096);
            leave(host);
        }
        assertThat(first.lost()).isBetween(1, BUFFERS / 2);
        assertServed(staying);
        assertServed(rig.connect(2));
        assertThat(rig.targetDevice.sharedReceiveQueues()).hasSizeLessThanOrEqualTo(2);
    }

    @Test
    void queuePairsThatStallInAMessageLeaveBuffersForTheOthers() throws IOException {
        rig = new Rig(small(DeviceProfile.RXE));
        TestHost healthy = rig.connect(2);
        HostSession session = sessionFrom(10);
        for (int id = 1; id <= 2 * BUFFERS; id++) {
            TestHost host = rig.connect(session, id, 2);
            rig.targetPair().peer().stallInNextMessage();
            host.submit(0, Opcode.WRITE, 4096);
        }
        assertServed(healthy);
        assertServed(rig.connect(2));
    }

    @Test
    void aNumberThatIsUsedAgainBringsNoCommandOfItsLastOwner() throws IOException {
        rig = new Rig(DeviceProfile.RXE.with(Behaviour.REUSES_NUMBERS).without(Behaviour.REPORTS_LAST_WQE));
        HostSession session = rig.session();
        List<TestHost> hosts = IntStream.range(1, 6)
                .mapToObj(id -> rig.connect(session, id, 32))
                .toList();
        TestTarget old = rig.target();
        int number = rig.targetPair().number();
        // The old queue's commands are last in a backlog that takes the reactor more turns than its teardown does.
        rig.platform.pause(rig.targetReactor, true);
        hosts.forEach(host -> IntStream.range(0, 31).forEach(slot -> host.submit(slot, Opcode.FLUSH, 0)));
        rig.targetReactor.execute(old.queue::disconnect);
        for (int turn = 0; turn < 3; turn++) {
            giveTheTargetOneTurn();
            rig.platform.pass(TEARDOWN);
        }
        TestHost next = rig.dial(sessionFrom(10), 1, 4);
        rig.platform.settle();
        assertThat(rig.targetPair().number()).isEqualTo(number);
        assertThat(rig.targetDevice.completionQueues()).hasSize(1);
        assertThat(old.drained).isFalse();

        rig.platform.pause(rig.targetReactor, false);
        rig.platform.settle();
        assertThat(List.of(old.commands, rig.target().commands)).containsOnly(0);
        assertThat(rig.counters.get(Counter.SHARED_RECEIVES)).isEqualTo(5 * 31);
        next.submit(0, Opcode.FLUSH, 0);
        assertThat(next.statuses).containsExactly(Status.SUCCESS);
    }

    @Test
    void aConnectionIsNotAcceptedWhileADestroyKeepsOldCompletionsUnpolled() throws IOException {
        int unknownVendor = 0x1234;
        rig = new Rig(DeviceProfile.MLX5.withVendorId(unknownVendor).without(Behaviour.REPORTS_LAST_WQE));
        rig.connect(4);
        rig.targetDevice.calls.take(TEARDOWN.multipliedBy(2), "ibv_destroy_qp");
        leave(rig.connect(4));
        TestHost next = rig.dial(rig.session(), 1, 4);
        rig.platform.settle();
        assertThat(rig.target().queue).isNotNull();
        assertThat(next.connected).isNotDone();
        rig.targetDevice.calls.take(Duration.ZERO);
        rig.platform.pass(TEARDOWN.multipliedBy(2));
        next.submit(0, Opcode.FLUSH, 0);
        assertThat(next.statuses).containsExactly(Status.SUCCESS);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aBrokenOneEndsItsQueuesAndTheNextConnectionGetsAnother(boolean refusesReceives) throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        TestHost idle = rig.connect(4);
        rig.target().destroysWhenDrained = false;
        TestHost busy = rig.connect(4);
        SimSharedReceiveQueue broken = shared();
        if (refusesReceives) {
            rig.targetDevice.failCalls("ibv_post_srq_recv", Errno.EINVAL, 1);
            busy.submit(0, Opcode.FLUSH, 0);
        } else {
            broken.fail();
        }
        rig.platform.pass(TEARDOWN);
        assertThat(rig.targets).allSatisfy(end -> assertThat(end.reason).isNotNull());
        assertThat(List.of(idle, busy)).allMatch(host -> host.drained);
        assertServed(rig.connect(4));
        assertThat(rig.targetPair().shared).isNotNull().isNotSameAs(broken);
        TestTarget last = rig.targets.getFirst();
        rig.on(rig.targetReactor, () -> last.destroyed = last.queue.destroy());
        assertThat(rig.targetDevice.sharedReceiveQueues()).doesNotContain(broken);
    }

    @Test
    void aQueueHasItsOwnReceivesIfNoSharedOneCanBeMade() throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        rig.targetDevice.failCalls("ibv_create_srq", Errno.ENOMEM, 1);
        TestHost own = rig.connect(4);
        assertThat(rig.targetPair().shared).isNull();
        TestHost sharing = rig.connect(4);
        assertThat(rig.targetPair().shared).isNotNull();
        assertServed(own);
        assertServed(sharing);
    }

    @Test
    void everyCompletionQueueHasRoomForAllOfIt() throws IOException {
        rig = new Rig(DeviceProfile.MLX5.withQueueSizes(1024, 1023));
        HostSession session = rig.session();
        List<TestHost> hosts = IntStream.range(1, 21)
                .mapToObj(id -> rig.connect(session, id, 32))
                .toList();
        assertThat(rig.targetDevice.completionQueues()).hasSizeGreaterThan(2);
        assertThat(rig.targetDevice.sharedReceiveQueues()).hasSize(1);
        hosts.forEach(this::assertServed);
    }

    private SimSharedReceiveQueue shared() {
        return rig.targetDevice.sharedReceiveQueues().getFirst();
    }

    private HostSession sessionFrom(int lastByte) {
        InetAddress address = InetAddress.ofLiteral("192.0.2." + lastByte);
        rig.hostMachine.addDevice("host" + lastByte, rig.hostDevice.profile, address);
        return rig.session(Rig.TARGET, 4420, address, -1);
    }

    /** The queue that connected last sends small writes, which the target does not answer. */
    private TestHost park(TestHost host, int count) {
        rig.target().parking = true;
        IntStream.range(0, count).forEach(slot -> host.submit(slot, Opcode.WRITE, 4096));
        return host;
    }

    /** Sends a command for which the host has no slot. Its completion is nobody's, and is ignored. */
    private void sendUnasked(SimQueuePair from) {
        Region memory = rig.allocate(Region.PAGE_BYTES);
        new Command().reset(Opcode.WRITE, 1).sgl(Sgl.IN_CAPSULE, 512).writeTo(memory.segment(), 0);
        long request = memory.address() + 1024;
        long sge = request + WorkRequests.SEND_BYTES;
        WorkRequests.putSge(sge, memory.address(), Command.BYTES, 0);
        WorkRequests.putLong(request + WorkRequests.SEND_LIST, sge);
        WorkRequests.putInt(request + WorkRequests.SEND_LIST_COUNT, 1);
        WorkRequests.putInt(request + WorkRequests.SEND_OPCODE, WorkRequests.SEND);
        WorkRequests.putInt(request + WorkRequests.SEND_FLAGS, WorkRequests.INLINE | WorkRequests.SIGNALLED);
        assertThat(from.postSend(request)).isZero();
        rig.platform.settle();
    }

    private void giveTheTargetOneTurn() {
        long polls = rig.counters.get(Counter.POLLS);
        rig.platform.pause(rig.targetReactor, false);
        while (rig.counters.get(Counter.POLLS) == polls) {
            assertThat(rig.platform.step()).isTrue();
        }
        rig.platform.pause(rig.targetReactor, true);
    }

    private void leave(TestHost host) {
        rig.on(rig.hostReactor, host.queue::disconnect);
        rig.platform.pass(TEARDOWN);
    }

    private void assertServed(TestHost host) {
        host.statuses.clear();
        host.load(3 * BUFFERS);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(3 * BUFFERS).containsOnly(Status.SUCCESS);
    }
}
