package io.nvmf4j.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a slow, silent or greedy host can cost a target. */
class LimitsTest {
    private static final byte[] NONE = {};

    @Test
    void endsHandshakesAtTheirDeadlines() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer silent = RawPeer.dial(rig);
                RawPeer halfway = RawPeer.asHost(rig, 0, 0)) {
            rig.pass(TargetHandshake.REQUEST_TIMEOUT);
            silent.assertClosed();
            assertThat(rig.target.rejections).containsExactly("no NVMe/TCP handshake within 10 s");
            rig.pass(TargetHandshake.CONNECT_TIMEOUT.minus(TargetHandshake.REQUEST_TIMEOUT));
            halfway.assertClosed();
            assertThat(rig.target.rejections).last().isEqualTo("no command within 30 s of the handshake");
        }
    }

    @Test
    void dropsTheOldestHalfOpenConnectionToLetAHostIn() throws IOException {
        try (Rig rig = Rig.simulated(1)) {
            rig.network.bufferBytes(256);
            var silent = Stream.generate(() -> rig.network.connect(rig.listener.address(), null, -1))
                    .limit(TcpListener.MAX_HALF_OPEN)
                    .toList();
            rig.settle();
            assertThat(rig.target.rejections).isEmpty();
            assertThat(rig.connect(0, 4, true).reason).isNull();
            assertThat(rig.target.rejections).containsExactly("it was the oldest of 1024 unfinished handshakes");
            silent.forEach(socket -> socket.close());
        }
    }

    @Test
    void pausesWhileOutOfDescriptorsAndThenCarriesOn() throws IOException {
        try (Rig rig = Rig.simulated(1)) {
            rig.network.failAccepts(Errno.EMFILE);
            TestHost host = rig.dial(Rig.settings(rig.listener.address(), 0), 4);
            rig.settle();
            rig.pass(TcpListener.ACCEPT_PAUSE);
            assertThat(rig.network.acceptCalls()).isEqualTo(2);
            rig.network.failAccepts(0);
            rig.pass(TcpListener.ACCEPT_PAUSE);
            assertThat(host.connected).isCompleted();
        }
    }

    @Test
    void answersARefusedConnectWithAStatus() throws IOException {
        try (Rig rig = Rig.simulated(1)) {
            rig.target.full = true;
            TestHost host = rig.dial(Rig.settings(rig.listener.address(), 3), 4);
            rig.settle();
            host.sendConnect(true);
            rig.settle();
            assertThat(host.statuses()).containsExactly(Status.CONNECT_CONTROLLER_BUSY);
            assertThat(host.drained).isTrue();
        }
    }

    @Test
    void aStalledHostCostsOnlyItsOwnConnectionAndAnIdleOneStays() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer deaf = RawPeer.asHost(rig, 0, 0);
                RawPeer mute = RawPeer.asHost(rig, 0, 0)) {
            for (int id = 0; id < 8; id++) {
                deaf.write(deaf.command(Opcode.READ, id, Sgl.TRANSPORT, Rig.MAX_BYTES, id, NONE));
            }
            mute.write(mute.command(Opcode.WRITE, 1, Sgl.TRANSPORT, 8192, 1, NONE));
            TestHost healthy = rig.connect(0, 8, true);
            healthy.submitRandom(rig.random, 50);
            rig.settle();
            assertThat(healthy.statuses()).hasSize(50).containsOnly(Status.SUCCESS);

            rig.pass(TcpTargetQueue.STALL_LIMIT.minusSeconds(1));
            assertThat(rig.target.queues).noneMatch(served -> served.drained);
            rig.pass(Duration.ofMinutes(5));
            assertThat(rig.target.queues)
                    .extracting(served -> served.reason)
                    .containsExactly(
                            "the host has read nothing for 30 s",
                            "the host has sent nothing for 30 s in the middle of a transfer",
                            null);
        }
    }

    /** Writes hold their slots. Flushes are answered at once, so only their unread responses pile up. */
    @ParameterizedTest
    @CsvSource({"1,8192", "0,0"})
    void dropsAHostThatOverrunsItsQueue(int opcode, int lengthBytes) throws IOException {
        try (Rig rig = Rig.simulated(1)) {
            rig.network.bufferBytes(256);
            try (RawPeer peer = RawPeer.asHost(rig, 0, 0)) {
                for (int id = 0; id < 1000; id++) {
                    peer.write(peer.command(opcode, id, Sgl.TRANSPORT, lengthBytes, 0, NONE));
                }
                assertThat(rig.target.queues.getFirst().reason).contains("more commands than its queue of 32");
            }
        }
    }

    @Test
    void aShallowLoadTouchesOneBufferOfADeepQueue() throws IOException {
        try (Rig rig = Rig.simulated(1)) {
            TestHost host = rig.connect(0, 129, true);
            for (int i = 0; i < 200; i++) {
                host.submit(Opcode.WRITE, 4096, i);
                rig.settle();
            }
            assertThat(rig.target.queues.getFirst().writes).isEqualTo(200);
            assertThat(rig.target.queues.getFirst().inCapsulePages.cardinality())
                    .isOne();
        }
    }

    @Test
    void aHandlerThatThrowsEndsOnlyItsOwnConnection() throws IOException {
        try (Rig rig = Rig.simulated(1)) {
            List<TestHost> hosts = List.of(rig.connect(0, 4, true), rig.connect(0, 4, true));
            rig.target.queues.getFirst().throwing = true;
            hosts.forEach(host -> host.submit(Opcode.READ, 4096, 1));
            rig.settle();
            assertThat(rig.target.queues.getFirst().reason).startsWith("internal error");
            assertThat(hosts.getFirst().drained).isTrue();
            assertThat(hosts.getLast().statuses()).containsExactly(Status.SUCCESS);
        }
    }
}
