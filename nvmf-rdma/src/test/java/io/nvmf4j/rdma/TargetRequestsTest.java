package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.rdma.sim.Behaviour;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.LinuxKeys;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the target asks of its device: how many READs at once, which Sends, and which settings. */
class TargetRequestsTest {
    private static final int FLAGS = 1;
    private static final int SGL_TYPE = 39;

    private Rig rig;

    @AfterEach
    void nothingLeaks() {
        rig.closeAndCheck();
    }

    @OnEveryDevice
    void readsAreHeldToTheHostsDepthAndUseAllOfIt(DeviceProfile profile) throws IOException {
        rig = new Rig(profile, profile.withReadDepths(3, 3), 1);
        TestHost host = rig.connect(rig.session(), 0, 16);
        host.submit(0, Opcode.FLUSH, 0);
        sendAtOnce(host, 15, Opcode.WRITE, 512);
        assertThat(host.statuses).hasSize(16).containsOnly(Status.SUCCESS);
        int depth = profile.has(Behaviour.IGNORES_READ_DEPTH)
                ? Math.min(15, profile.limits().initiatorDepth())
                : 3;
        assertThat(rig.targetPair().mostReads()).isEqualTo(depth);
        assertThat(rig.counters.get(Counter.READ_WAITS)).isEqualTo(15 - depth);
    }

    @Test
    void aRequestThatReportsADepthOfOneOnIrdmaIsNotBelieved() throws IOException {
        rig = new Rig(DeviceProfile.E810_IWARP);
        for (int queue = 0; queue < 8; queue++) {
            TestHost host = rig.connect(16);
            host.submit(0, Opcode.FLUSH, 0);
            sendAtOnce(host, 15, Opcode.WRITE, 4097);
            assertThat(rig.targetPair().mostReads()).isGreaterThan(1);
        }
    }

    @Test
    void aResponseGoesAheadOfTheReadsThatWait() throws IOException {
        rig = new Rig(DeviceProfile.MILD_IWARP.withReadDepths(1, 1));
        TestHost host = rig.connect(rig.session(), 0, 8);
        rig.targetPair().holdReads(true);
        sendAtOnce(host, 3, Opcode.WRITE, 512);
        host.submit(3, Opcode.READ, 512);
        assertThat(host.statuses).hasSize(1);
        rig.targetPair().holdReads(false);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(4);
    }

    @OnEveryDevice
    void eachKeyThatAHostOffersIsInvalidatedByItsResponse(DeviceProfile profile) throws IOException {
        rig = new Rig(profile);
        TestHost host = rig.connect(16);
        LinuxKeys keys = rig.hostPair().useLinuxKeys();
        host.load(200);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(200).containsOnly(Status.SUCCESS);
        assertThat(keys.localInvalidations()).isZero();
        assertThat(keys.remoteInvalidations()).isPositive().isEqualTo(rig.counters.get(Counter.INVALIDATIONS));
    }

    @Test
    void aCommandThatFailsHasItsKeyInvalidatedToo() throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        TestHost host = rig.connect(4);
        LinuxKeys keys = rig.hostPair().useLinuxKeys();
        rig.target().status = Status.INVALID_FIELD;
        host.submit(0, Opcode.READ, 8192);
        assertThat(host.statuses).containsExactly(Status.INVALID_FIELD);
        assertThat(keys.remoteInvalidations()).isOne();
    }

    @OnEveryDevice
    void eachCommandOfAFusedPairHasItsOwnKeyInvalidated(DeviceProfile profile) throws IOException {
        rig = new Rig(profile);
        TestHost host = rig.connect(4);
        LinuxKeys keys = rig.hostPair().useLinuxKeys();
        rig.hostPair().tamper(capsule -> {
            capsule[FLAGS] |= (byte) (capsule[0] == Opcode.COMPARE ? Command.FUSE_FIRST : Command.FUSE_SECOND);
            return capsule;
        });
        rig.target().parking = true;
        host.submit(0, Opcode.COMPARE, 8192);
        host.submit(1, Opcode.WRITE, 8192);
        assertThat(rig.target().parked)
                .extracting(slot -> slot.command.fuse())
                .containsExactly(Command.FUSE_FIRST, Command.FUSE_SECOND);
        assertThat(keys.remoteInvalidations()).isZero();
        rig.on(rig.targetReactor, rig.target()::answerParked);
        assertThat(host.statuses).containsExactly(Status.SUCCESS, Status.SUCCESS);
        assertThat(keys.remoteInvalidations()).isEqualTo(2);
    }

    @Test
    void aDescriptorThatNamesNoKeyIsAnsweredWithAPlainSend() throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        TestHost host = rig.connect(4);
        rig.hostPair().tamper(capsule -> {
            capsule[SGL_TYPE] = (byte) Sgl.KEYED_INVALIDATE;
            capsule[FLAGS] = capsule[0] == Opcode.FLUSH ? capsule[FLAGS] : 0; // The read claims to have PRPs.
            return capsule;
        });
        host.submit(0, Opcode.FLUSH, 0);
        host.submit(0, Opcode.READ, 512);
        assertThat(host.statuses).hasSize(2);
        assertThat(rig.targetPair().invalidations()).isZero();
    }

    @Test
    void aDeviceWithoutTheExtensionsLeavesTheKeyToTheHost() throws IOException {
        rig = new Rig(DeviceProfile.MLX5.withMemoryExtensions(false));
        assertKeyIsLeftToTheHost();
    }

    @ParameterizedTest
    @ValueSource(ints = {0x1414, 0x10df, 0x15ad, 0})
    void aDeviceWhoseLibraryCannotInvalidateLeavesTheKeyToTheHost(int vendorId) throws IOException {
        rig = new Rig(DeviceProfile.RXE.withVendorId(vendorId));
        assertKeyIsLeftToTheHost();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theSettingsReachThePoolAndEachConnection(boolean relaxed) throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        rig.targetSettings = new RdmaSettings(Duration.ofMillis(60), relaxed, true);
        rig.connect(4);
        assertThat(rig.targetPair().id().ackTimeout()).isEqualTo(14);
        assertThat(rig.targetDevice.registrations())
                .filteredOn(keys -> keys.region == rig.pool)
                .singleElement()
                .matches(keys -> (keys.access & ProtectionDomain.RELAXED_ORDERING) != 0 == relaxed);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theCountersSayWhatWasPostedAndPolled(boolean shared) throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        rig.targetSettings = new RdmaSettings(null, true, shared);
        TestHost host = rig.connect(8);
        sendAtOnce(host, 5, Opcode.READ, 512);
        host.submit(0, Opcode.WRITE, 8192);
        // Six commands, one READ, and the last Send of each of two chains complete.
        assertThat(counts(Counter.WRITES, Counter.READS, Counter.SEND_DOORBELLS, Counter.COMPLETIONS))
                .containsExactly(5L, 1L, 3L, 9L);
        assertThat(counts(Counter.SHARED_RECEIVES, Counter.RECEIVE_DOORBELLS)).containsExactly(shared ? 6L : 0L, 3L);
        assertThat(rig.counters.get(Counter.POLLS))
                .isEqualTo(rig.targetDevice.polls())
                .isGreaterThan(rig.counters.get(Counter.EMPTY_POLLS));
        assertThat(rig.counters.get(Counter.EMPTY_POLLS)).isPositive();

        rig.hostPair().tamper(_ -> new byte[2 * Rig.IN_CAPSULE_BYTES]);
        host.submit(0, Opcode.FLUSH, 0);
        rig.platform.pass(Duration.ofSeconds(1));
        assertThat(rig.counters.get(Counter.ERRORS)).isOne();
    }

    private List<Long> counts(Counter... counters) {
        return Stream.of(counters).map(rig.counters::get).toList();
    }

    private void assertKeyIsLeftToTheHost() throws IOException {
        TestHost host = rig.connect(4);
        LinuxKeys keys = rig.hostPair().useLinuxKeys();
        host.submit(0, Opcode.READ, 8192);
        assertThat(host.statuses).containsExactly(Status.SUCCESS);
        assertThat(keys.localInvalidations()).isOne();
    }

    /** The target finds them all in one turn. */
    private void sendAtOnce(TestHost host, int count, int opcode, int lengthBytes) {
        rig.platform.pause(rig.targetReactor, true);
        rig.on(
                rig.hostReactor,
                () -> IntStream.range(0, count).forEach(i -> host.send(host.queue.slot(i), opcode, lengthBytes)));
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.settle();
    }
}
