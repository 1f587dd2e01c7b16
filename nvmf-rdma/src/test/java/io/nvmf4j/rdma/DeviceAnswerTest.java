package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.rdma.sim.Behaviour;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimQueuePair;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Devices that grant less than was asked, refuse a request, fail one, or end a poll early. */
class DeviceAnswerTest {
    @Test
    void aQueueWorksWithLessInlineRoomThanItAskedFor() throws IOException {
        assertMovesData(new Rig(DeviceProfile.MLX5.with(Behaviour.LOWERS_INLINE).withInlineBytes(8)));
    }

    @Test
    void aTargetWorksWithFewerSendsThanItAskedFor() throws IOException {
        assertMovesData(new Rig(DeviceProfile.MILD_ROCE.with(Behaviour.LOWERS_SENDS), DeviceProfile.MILD_ROCE, 1));
    }

    @Test
    void aHostThatIsGrantedTooFewSendsSaysSo() throws IOException {
        Rig rig = new Rig(DeviceProfile.MILD_ROCE, DeviceProfile.MILD_ROCE.with(Behaviour.LOWERS_SENDS), 1);
        assertThat(rig.failureOf(rig.session(), 32)).contains("was granted 16 entries, not 32", "--queue-size");
        rig.closeAndCheck();
    }

    @Test
    void aPassingLackOfMemoryDoesNotTurnInlineDataOff() throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5);
        rig.hostDevice.failCalls("rdma_create_qp", Errno.ENOMEM, 1);
        assertThat(rig.failureOf(rig.session(), 4)).contains("rdma_create_qp");
        assertThat(rig.hostDevice.calls.count("rdma_create_qp")).isOne();
        rig.closeAndCheck();
    }

    @Test
    void aRegionBeyondTheDevicesLimitIsRefusedWithThatLimit() throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5, DeviceProfile.MLX5.withRegionBytes(1 << 20), 1);
        HostSession session = rig.connect(4).session;
        assertThat(rig.call(() -> session.register(rig.allocate(2 << 20))).exceptionNow())
                .hasMessageContainingAll("host0", "at most 1 MiB", "2 MiB")
                .hasMessageNotContaining("queues");
        assertThat(rig.call(() -> session.register(rig.allocate(1 << 20)))).isCompleted();
        rig.closeAndCheck();
    }

    @ParameterizedTest(name = "after {0} requests")
    @ValueSource(ints = {1, 2, 3, 5})
    void requestsRefusedAfterTheEndAreNoFaultAndDelayNoDrain(int taken) throws IOException {
        Rig rig = new Rig(
                DeviceProfile.MILD_ROCE, DeviceProfile.MILD_ROCE.with(Behaviour.REFUSES_LATE_POSTS_AS_INVALID), 1);
        TestHost host = rig.connect(8);
        rig.hostPair().failAfterRequests(taken);

        host.load(7);
        rig.platform.settle();

        assertThat(host.drained).isTrue();
        rig.closeAndCheck();
    }

    @Test
    void aRefusedPostGivesTheReasonThatTheCompletionQueueHas() throws IOException {
        Rig rig = new Rig(
                DeviceProfile.MILD_ROCE, DeviceProfile.MILD_ROCE.with(Behaviour.REFUSES_LATE_POSTS_AS_INVALID), 1);
        TestHost host = rig.connect(8);
        rig.platform.pause(rig.hostReactor, true);
        rig.hostPair().moveToError();
        rig.platform.settle();

        rig.hostReactor.execute(() -> {
            host.send(host.queue.slot(0), Opcode.READ, 512);
            rig.hostReactor.flush();
        });
        rig.platform.pause(rig.hostReactor, false);
        rig.platform.settle();

        assertThat(host.reason).isEqualTo("the RDMA connection was closed");
        assertThat(host.drained).isTrue();
        rig.closeAndCheck();
    }

    @ParameterizedTest
    @CsvSource({"ibv_post_send, a Send", "ibv_post_recv, a receive"})
    void aPostThatAWorkingQueuePairRefusesIsReported(String function, String request) throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5);
        TestHost host = rig.connect(4);
        int number = rig.hostPair().number();
        rig.hostDevice.failCalls(function, Errno.ENOMEM, 1);
        host.submit(0, Opcode.READ, 512);
        assertThat(host.reason).contains("refused " + request, "queue pair " + number + " of host0");
        assertThat(host.drained).isTrue();
        rig.closeAndCheck();
    }

    @ParameterizedTest
    @ValueSource(strings = {"an RDMA READ", "an RDMA WRITE", "a Send"})
    void aFailedRequestIsReportedWithAllThatAVendorAsksFor(String request) throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5);
        TestHost host = rig.connect(4);
        SimQueuePair pair = rig.targetPair();
        pair.holdTransfers(true);
        host.submit(0, request.endsWith("READ") ? Opcode.WRITE : Opcode.READ, request.endsWith("Send") ? 0 : 8192);

        pair.cutLink();
        pair.holdTransfers(false);
        rig.platform.settle();

        assertThat(rig.target().reason)
                .endsWith("[IBV_WC_RETRY_EXC_ERR, vendor_err 0x87, for " + request + " on queue pair " + pair.number()
                        + " of target0]");
        rig.closeAndCheck();
    }

    @Test
    void aLastResponseIsFoundBehindAFlushEntryThatEndsAPoll() throws IOException {
        Rig rig = new Rig(DeviceProfile.MILD_ROCE.with(Behaviour.SHORT_POLLS));
        HostSession session = rig.connect(4).session;
        SimQueuePair idle = rig.hostPair();
        TestHost host = rig.connect(session, 2, 4);
        rig.target().afterResponse = rig.target().queue::disconnect;
        rig.platform.pause(rig.targetReactor, true);
        host.submit(0, Opcode.FLUSH, 0);
        rig.platform.pause(rig.hostReactor, true);
        idle.moveToError();
        rig.platform.settle();
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.settle();

        rig.platform.pause(rig.hostReactor, false);
        rig.platform.settle();

        assertThat(host.statuses).containsExactly(Status.SUCCESS);
        assertThat(host.drained).isTrue();
        rig.closeAndCheck();
    }

    @Test
    void onIwarpAFlushThatOvertakesItsDisconnectIsAnOrdinaryEnd() throws IOException {
        Rig rig = new Rig(DeviceProfile.SIW);
        TestHost host = rig.connect(4);
        rig.platform.pause(rig.control, true);
        rig.on(rig.hostReactor, host.queue::disconnect);
        assertThat(rig.target().kind).isEqualTo(DisconnectKind.CLOSED_BY_PEER);
        rig.platform.pause(rig.control, false);
        rig.closeAndCheck();
    }

    @Test
    void aListenersSettingsReachTheDevice() throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5);
        var settings = new TransportListener.Settings(
                new InetSocketAddress(Rig.TARGET, 4420), 0x68, new RdmaSettings(Duration.ofMillis(60), true, true));
        rig.listeners.add(rig.targetTransport.listen(rig.platform, rig.control, settings, rig));
        rig.connect(4);
        assertThat(rig.targetDevice.ids().getFirst().typeOfService()).isEqualTo(0x68);
        assertThat(rig.targetPair().id().ackTimeout()).isEqualTo(14);
        rig.closeAndCheck();
    }

    private static void assertMovesData(Rig rig) throws IOException {
        TestHost host = rig.connect(32);
        host.load(300);
        rig.platform.settle();
        assertThat(host.statuses).hasSize(300).containsOnly(Status.SUCCESS);
        rig.closeAndCheck();
    }
}
