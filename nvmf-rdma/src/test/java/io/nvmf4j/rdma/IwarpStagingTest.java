package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimQueuePair;
import io.nvmf4j.rdma.sim.SimRegion;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The memory of its own through which an iWARP queue moves its data. */
class IwarpStagingTest {
    private static final byte FORGED = 0x66;

    private Rig rig;

    static List<DeviceProfile> devices() {
        return DeviceProfile.onWire(true);
    }

    @AfterEach
    void nothingLeaks() {
        rig.closeAndCheck();
    }

    @ParameterizedTest
    @MethodSource("devices")
    void aWriteWithAnotherQueuesKeyFailsAndChangesNothing(DeviceProfile profile) throws IOException {
        rig = new Rig(profile);
        TestHost victim = rig.connect(4);
        TestTarget victimsTarget = rig.target();
        SimRegion victimsMemory = writable(rig.targetPair()).getFirst();
        victimsTarget.parking = true;
        victim.submit(0, Opcode.WRITE, 8192);
        byte[] before = victimsMemory.region.segment().toArray(Wire.U8);

        rig.connect(4);
        List<SimRegion> own = writable(rig.targetPair());
        assertThat(rig.targetDevice.registrations())
                .contains(victimsMemory)
                .filteredOn(this::forgeWrite)
                .isEqualTo(own);
        assertThat(victimsMemory.region.segment().toArray(Wire.U8)).isEqualTo(before);
        rig.on(rig.targetReactor, victimsTarget::answerParked);
        assertThat(victim.statuses).containsExactly(Status.SUCCESS);
    }

    @ParameterizedTest
    @MethodSource("devices")
    void aHostCannotChangeItsDataOnceItIsFetched(DeviceProfile profile) throws IOException {
        rig = new Rig(profile);
        TestHost host = rig.connect(4);
        rig.target().parking = true;
        host.submit(0, Opcode.WRITE, 8192);
        SimRegion own = writable(rig.targetPair()).getFirst();
        assertThat(forgeWrite(own)).isTrue();
        assertThat(own.region.segment().toArray(Wire.U8)).containsOnly(FORGED);
        rig.on(rig.targetReactor, rig.target()::answerParked);
        assertThat(host.statuses).containsExactly(Status.SUCCESS);
    }

    @Test
    void aReadThatIsAnsweredShortLeavesNoStaleDataInThePoolBuffer() throws IOException {
        rig = new Rig(DeviceProfile.SIW);
        rig.pool.segment().fill(FORGED);
        TestHost host = rig.connect(4);
        rig.target().parking = true;
        rig.hostPair().answerReadsWithNothing();
        host.submit(0, Opcode.WRITE, Rig.BUFFER_BYTES);
        Slot fetched = rig.target().parked.getFirst();
        assertThat(fetched.data.slice().toArray(Wire.U8))
                .hasSize(Rig.BUFFER_BYTES)
                .containsOnly(0);
    }

    @Test
    void aBusyQueueGetsMoreMemoryAndAnIdleOneGivesItBack() throws IOException {
        rig = new Rig(DeviceProfile.SIW);
        TestHost host = rig.connect(32);
        long idle = pinnedBytes();
        host.submit(0, Opcode.READ, 4096);
        assertThat(pinnedBytes()).isEqualTo(idle);
        load(host, 400);
        assertThat(pinnedBytes() - idle).isGreaterThanOrEqualTo(2 * 65536);
        assertThat(writable(rig.targetPair())).hasSize(2);
        rig.platform.pass(Duration.ofSeconds(11));
        assertThat(pinnedBytes()).isEqualTo(idle);
        load(host, 100);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void largeWritesGetMoreMemoryEvenIfTooFewReadsAreAllowedToFillIt(int depth) throws IOException {
        rig = new Rig(DeviceProfile.SIW.withReadDepths(depth, depth));
        TestHost host = rig.connect(4);
        host.submit(0, Opcode.WRITE, Rig.BUFFER_BYTES);
        long reads = rig.counters.get(Counter.READS);
        host.submit(0, Opcode.WRITE, Rig.BUFFER_BYTES);
        assertThat(host.statuses).containsExactly(Status.SUCCESS, Status.SUCCESS);
        assertThat(rig.counters.get(Counter.READS) - reads).isOne();
    }

    @Test
    void aHostGetsAQuarterOfThePoolsSizeAndLeavesSomeForOthers() throws IOException {
        rig = new Rig(DeviceProfile.SIW);
        HostSession session = rig.session();
        List<TestHost> queues = IntStream.range(1, 7)
                .mapToObj(id -> rig.connect(session, id, 32))
                .toList();
        InetAddress elsewhere = InetAddress.ofLiteral("192.0.2.3");
        rig.hostMachine.addDevice("host1", DeviceProfile.SIW, elsewhere);
        TestHost other = rig.connect(rig.session(Rig.TARGET, 4420, elsewhere, -1), 1, 32);
        long idle = pinnedBytes();
        queues.forEach(queue -> load(queue, 200));
        long taken = pinnedBytes() - idle;
        assertThat(taken).isBetween(rig.pool.sizeBytes() / 8, rig.pool.sizeBytes() / 4);
        load(other, 200);
        assertThat(pinnedBytes() - idle).isGreaterThan(taken);
    }

    @Test
    void whatAHostMayDoBeforeItAuthenticatesGetsItNoMoreMemory() throws IOException {
        rig = new Rig(DeviceProfile.SIW);
        HostSession session = rig.session();
        TestHost discovery = rig.connect(session, 0, 32);
        TestHost io = rig.connect(session, 1, 32);
        long idle = pinnedBytes();
        load(discovery, 200);
        rig.on(
                rig.hostReactor,
                () -> IntStream.range(0, 8).forEach(i -> io.send(io.queue.slot(i), Opcode.FABRICS, Rig.BUFFER_BYTES)));
        assertThat(io.statuses).hasSize(8);
        assertThat(pinnedBytes()).isEqualTo(idle);
    }

    @Test
    void aQueueThatCannotGrowStillWorksAndTriesAgainLater() throws IOException {
        rig = new Rig(DeviceProfile.SIW);
        TestHost host = rig.connect(32);
        long idle = pinnedBytes();
        rig.targetDevice.failCalls("ibv_reg_mr", Errno.ENOMEM, 2);
        load(host, 300);
        assertThat(pinnedBytes()).isEqualTo(idle);
        rig.platform.pass(Duration.ofSeconds(6));
        load(host, 300);
        assertThat(pinnedBytes()).isGreaterThan(idle);
    }

    @Property(tries = 20, seed = "4420")
    void piecesNeverDeadlockInAShortSendQueue(@ForAll long seed, @ForAll @IntRange(min = 2, max = 8) int entries)
            throws IOException {
        rig = new Rig(DeviceProfile.SIW.withQueueSizes(entries, 1024).withReadDepths(2, 2), seed);
        load(rig.connect(entries), 100);
        rig.closeAndCheck();
    }

    @ParameterizedTest
    @MethodSource("devices")
    void onlySoftIwarpSignalsEveryWrite(DeviceProfile profile) throws IOException {
        rig = new Rig(profile);
        TestHost host = rig.connect(32);
        rig.platform.pause(rig.targetReactor, true);
        rig.on(
                rig.hostReactor,
                () -> IntStream.range(0, 16).forEach(i -> host.send(host.queue.slot(i), Opcode.READ, 64)));
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(16);
        assertThat(rig.targetPair().counts().sendCompletions()).isEqualTo(profile == DeviceProfile.SIW ? 17 : 1);
    }

    private void load(TestHost host, int count) {
        host.statuses.clear();
        host.load(count);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(count).containsOnly(Status.SUCCESS);
    }

    private long pinnedBytes() {
        return rig.targetMachine.memlock.pinnedBytes();
    }

    private List<SimRegion> writable(SimQueuePair atTarget) {
        return rig.targetDevice.registrations().stream()
                .filter(keys -> keys.domain == atTarget.domain && (keys.access & ProtectionDomain.REMOTE_WRITE) != 0)
                .toList();
    }

    /** The host that connected last writes over the region, as any peer can ask its device to. */
    private boolean forgeWrite(SimRegion to) {
        byte[] bytes = new byte[(int) to.region.sizeBytes()];
        Arrays.fill(bytes, FORGED);
        return rig.hostPair().writeUnasked(to.remoteKey(), to.region.address(), bytes);
    }
}
