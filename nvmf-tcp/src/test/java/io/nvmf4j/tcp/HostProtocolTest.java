package io.nvmf4j.tcp;

import static io.nvmf4j.proto.fabrics.TcpPdu.C2H_DATA;
import static io.nvmf4j.proto.fabrics.TcpPdu.H2C_DATA;
import static io.nvmf4j.proto.fabrics.TcpPdu.H2C_TERMINATE;
import static io.nvmf4j.proto.fabrics.TcpPdu.IC_RESPONSE;
import static io.nvmf4j.proto.fabrics.TcpPdu.LAST;
import static io.nvmf4j.proto.fabrics.TcpPdu.R2T;
import static io.nvmf4j.proto.fabrics.TcpPdu.SUCCESS;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The host against targets that are unlike ours, or broken. */
class HostProtocolTest {
    private static final byte[] NONE = {};
    private static final byte[] BLOCK = new byte[4096];

    interface Maker {
        /** The ids are those of an outstanding read and an outstanding write, of 8 KiB each. */
        ByteBuffer make(RawPeer peer, int read, int write);
    }

    record Bad(String name, int status, int information, Maker maker) {
        @Override
        public String toString() {
            return name;
        }
    }

    static Stream<Bad> badPdus() {
        return Stream.of(
                new Bad("unknown type", 1, 0, (p, r, w) -> p.response(r, 0).put(0, (byte) 11)),
                new Bad("a host's type", 1, 0, (p, r, w) -> p.transfer(H2C_DATA, 0, r, 0, 0, 4096, BLOCK)),
                new Bad("second ICResp", 2, 0, (p, r, w) -> RawPeer.initialization(IC_RESPONSE, 0, 0, 4096)),
                new Bad("HLEN", 1, 2, (p, r, w) -> p.response(r, 0).put(2, (byte) 28)),
                new Bad("stray digest flag", 1, 1, (p, r, w) -> p.response(r, 0).put(1, (byte) 1)),
                new Bad(
                        "response with data",
                        1,
                        4,
                        (p, r, w) -> p.response(r, 0).putInt(4, 100)),
                new Bad("unknown slot", 1, 20, (p, r, w) -> p.response(0x1FFF, 0)),
                new Bad("idle slot", 1, 20, (p, r, w) -> p.response(3, 0)),
                new Bad("stale id", 1, 20, (p, r, w) -> p.response(r ^ 0x2000, 0)),
                new Bad("read without data", 2, 0, (p, r, w) -> p.response(r, 0)),
                new Bad("write without data", 2, 0, (p, r, w) -> p.response(w, 0)),
                new Bad("short success", 2, 0, (p, r, w) -> p.transfer(C2H_DATA, LAST | SUCCESS, r, 0, 0, 4096, BLOCK)),
                new Bad("success, not last", 1, 1, (p, r, w) -> p.transfer(C2H_DATA, SUCCESS, r, 0, 0, 4096, BLOCK)),
                new Bad("data for a write", 2, 0, (p, r, w) -> p.transfer(C2H_DATA, 0, w, 0, 0, 4096, BLOCK)),
                new Bad("gap", 4, 0, (p, r, w) -> p.transfer(C2H_DATA, 0, r, 0, 4096, 4096, BLOCK)),
                new Bad("negative offset", 4, 0, (p, r, w) -> p.transfer(C2H_DATA, 0, r, 0, -4096, 4096, BLOCK)),
                new Bad("too much", 4, 0, (p, r, w) -> p.transfer(C2H_DATA, 0, r, 0, 0, 8196, new byte[8196])),
                new Bad("DATAL is not PLEN's", 1, 16, (p, r, w) -> p.transfer(C2H_DATA, 0, r, 0, 0, 8192, BLOCK)),
                new Bad("empty data", 1, 16, (p, r, w) -> p.transfer(C2H_DATA, 0, r, 0, 0, 0, NONE)),
                new Bad("R2T for a read", 2, 0, (p, r, w) -> p.transfer(R2T, 0, r, 0, 0, 4096, NONE)),
                new Bad("empty R2T", 4, 0, (p, r, w) -> p.transfer(R2T, 0, w, 0, 0, 0, NONE)),
                new Bad("R2T past the end", 4, 0, (p, r, w) -> p.transfer(R2T, 0, w, 0, 0, 8196, NONE)),
                new Bad("huge R2T", 4, 0, (p, r, w) -> p.transfer(R2T, 0, w, 0, 0, -1, NONE)),
                new Bad("R2T with a gap", 4, 0, (p, r, w) -> p.transfer(R2T, 0, w, 0, 4096, 4096, NONE)));
    }

    @ParameterizedTest
    @MethodSource("badPdus")
    void terminatesOnABadPduAndCompletesNothing(Bad bad) throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asTarget(rig, 0, 0)) {
            peer.host.submit(Opcode.READ, 8192, 1);
            peer.host.submit(Opcode.WRITE, 8192, 2);
            peer.write(bad.maker.make(peer, peer.readCommand(), peer.readCommand()));
            peer.assertTerminated(H2C_TERMINATE, bad.status, bad.information);
            assertThat(peer.host.reason).startsWith("the target sent ");
            assertThat(peer.host.drained).isTrue();
            assertThat(peer.host.results).isEmpty();
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2, 3})
    void takesAReadInSeveralPaddedPdus(int digests) throws IOException {
        try (Rig rig = Rig.simulated(digests);
                RawPeer peer = RawPeer.asTarget(rig, digests, 0)) {
            rig.network.fragmentBytes(100);
            peer.host.submit(Opcode.READ, 50_000, 9);
            int id = peer.readCommand();
            byte[] data = Pattern.of(9, 50_000);
            int[] cuts = {0, 4, 40_000, 50_000};
            for (int i = 0; i < 3; i++) {
                peer.paddingBytes = 100 * i;
                byte[] part = Arrays.copyOfRange(data, cuts[i], cuts[i + 1]);
                peer.write(peer.transfer(C2H_DATA, i == 2 ? LAST | SUCCESS : 0, id, 0, cuts[i], part.length, part));
            }
            assertThat(peer.host.statuses()).containsExactly(Status.SUCCESS);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2, 3})
    void answersSeveralR2tsWithinTheTargetsLimitAndAlignment(int digests) throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asTarget(rig, digests, 31)) {
            byte[] data = Pattern.of(9, 12_288);
            peer.host.submit(Opcode.WRITE, data.length, 9);
            int id = peer.readCommand();
            peer.paddingBytes = 128 - 24 - 4 * (digests & 1);
            peer.write(peer.transfer(R2T, 0, id, 0xBEEF, 0, 10_000, NONE));
            assertThat(peer.readPdu()).isEqualTo(part(peer, 0, id, 0xBEEF, data, 0, 4096));
            assertThat(peer.readPdu()).isEqualTo(part(peer, 0, id, 0xBEEF, data, 4096, 8192));
            assertThat(peer.readPdu()).isEqualTo(part(peer, LAST, id, 0xBEEF, data, 8192, 10_000));
            peer.write(peer.transfer(R2T, 0, id, 5, 10_000, 2288, NONE));
            assertThat(peer.readPdu()).isEqualTo(part(peer, LAST, id, 5, data, 10_000, 12_288));
            peer.write(peer.response(id, 0));
            assertThat(peer.host.statuses()).containsExactly(Status.SUCCESS);
        }
    }

    @Test
    void sendsAWriteInItsCapsuleOnlyIfItFits() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asTarget(rig, 3, 0)) {
            peer.host.submit(Opcode.WRITE, 4096, 1);
            peer.host.submit(Opcode.WRITE, 4100, 2);
            ByteBuffer fits = peer.readPdu();
            ByteBuffer tooLarge = peer.readPdu();
            assertThat(new int[] {fits.get(47), fits.capacity()}).containsExactly(Sgl.IN_CAPSULE, 4176);
            assertThat(new int[] {tooLarge.get(47), tooLarge.capacity()}).containsExactly(Sgl.TRANSPORT, 76);
        }
    }

    @Test
    void passesOnAFailureThatComesWithoutData() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asTarget(rig, 0, 0)) {
            peer.host.submit(Opcode.READ, 8192, 1);
            peer.write(peer.response(peer.readCommand(), Status.LBA_OUT_OF_RANGE));
            assertThat(peer.host.statuses()).containsExactly(Status.LBA_OUT_OF_RANGE);
        }
    }

    @Test
    void keepsABufferThatIsStillBeingSentDespiteAResponse() throws IOException {
        try (Rig rig = Rig.simulated(1)) {
            rig.network.bufferBytes(1000);
            try (RawPeer peer = RawPeer.asTarget(rig, 0, 0)) {
                peer.host.submit(Opcode.WRITE, 4096, 1);
                peer.write(peer.response(peer.read(72).getShort(10), 0));
                assertThat(peer.host.results).isEmpty();
                assertThat(peer.host.reason).contains("still being sent");
            }
        }
    }

    @Test
    void touchesNoMemoryOnceTheSessionIsClosed() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asTarget(rig, 3, 0)) {
            TestHost host = peer.host;
            host.submit(Opcode.READ, 4096, 1);
            ByteBuffer data =
                    peer.transfer(C2H_DATA, LAST | SUCCESS, peer.readCommand(), 0, 0, 4096, Pattern.of(1, 4096));
            rig.network.links().getFirst().toHost().hold(true);
            peer.write(data);
            rig.network.links().getFirst().toHost().hold(false);
            rig.network.step();
            // The close lands in the middle of the owner's turn, after its mailbox has been run.
            rig.hostSide.add(Poller.Stage.INTAKE, new Poller() {
                @Override
                public int poll() {
                    return host.session.close().isDone() ? 0 : 1;
                }

                @Override
                public void fail(RuntimeException cause) {
                    throw cause;
                }
            });
            rig.settle();
            assertThat(host.memory.segment().asSlice(0, 4096).toArray(Wire.U8)).containsOnly(0);
            assertThat(host.reason).isEqualTo(TcpHostQueue.SESSION_CLOSED);
            assertThat(host.drained).isTrue();
        }
    }

    @Test
    void reportsTheTargetsTermination() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.asTarget(rig, 3, 0)) {
            peer.write(RawPeer.bytes(24).putInt(0, 0x18_0003).putInt(4, 24).putShort(8, (short) 3));
            assertThat(peer.host.reason).isEqualTo("the target terminated the connection: Header Digest Error");
            peer.assertClosed();
        }
    }

    @ParameterizedTest
    @CsvSource({"8,1,6,version 1", "10,32,1,alignment of 132", "11,1,1,other digest settings", "12,2,1,limit 4098"})
    void refusesAnUnusableIcResp(int field, int value, int status, String message) throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.answer(rig, 3)) {
            peer.write(RawPeer.initialization(IC_RESPONSE, 0, 3, 4096).put(field, (byte) value));
            peer.assertTerminated(H2C_TERMINATE, status, field);
            assertThat(peer.host.connectFailure()).contains(message);
            assertThat(peer.host.queue).isNull();
        }
    }

    @Test
    void givesUpOnASilentPeerAndOnABlackHole() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer silent = RawPeer.answer(rig, 0)) {
            rig.network.blackHole(rig.listener.address(), true);
            TestHost unheard = rig.dial(Rig.settings(rig.listener.address(), 0), 4);
            rig.pass(Rig.TIMEOUT.minusMillis(1));
            assertThat(unheard.connected).isNotDone();
            rig.pass(Rig.TIMEOUT);
            assertThat(silent.host.connectFailure()).contains("did not answer within 5 s");
            assertThat(unheard.connectFailure()).contains("no answer within 5 s");
        }
    }

    @Test
    void closingTheSessionFailsAPendingConnect() throws IOException {
        try (Rig rig = Rig.simulated(1);
                RawPeer peer = RawPeer.answer(rig, 0)) {
            assertThat(peer.host.session.close()).isCompleted();
            assertThat(peer.host.connectFailure()).endsWith(TcpHostQueue.SESSION_CLOSED);
            peer.assertClosed();
        }
    }

    private static ByteBuffer part(RawPeer peer, int flags, int id, int tag, byte[] data, int from, int to) {
        return peer.transfer(H2C_DATA, flags, id, tag, from, to - from, Arrays.copyOfRange(data, from, to));
    }
}
