package io.nvmf4j.tcp;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.TcpPdu;
import io.nvmf4j.tcp.socket.Socket;
import java.time.Duration;
import java.util.function.Consumer;

/** Waits for the TCP connection, sends an ICReq and checks the ICResp. The control reactor owns it. */
final class HostHandshake extends Handshake {
    private static final int MIN_DATA_BYTES = 4096;
    private static final int MAX_DATA_BYTES = 1 << 30;
    private static final String CHECK_PORT = "Check the port, and that the target serves NVMe/TCP there without TLS";

    private final int digests;
    private final Duration timeout;
    private final Consumer<HostLink> onLinked;
    private final Consumer<String> onFailed;

    HostHandshake(
            Reactor control,
            Socket socket,
            int digests,
            Duration timeout,
            Consumer<HostLink> onLinked,
            Consumer<String> onFailed) {
        super(control, socket, Framing.End.HOST);
        this.digests = digests;
        this.timeout = timeout;
        this.onLinked = onLinked;
        this.onFailed = onFailed;
        TcpPdu.putIcRequest(output, 0, digests);
        send(TcpPdu.IC_BYTES);
    }

    @Override
    void onReceived(int lengthBytes) throws Violation {
        if (lengthBytes == TcpPdu.IC_BYTES) {
            onResponse();
        } else if (lengthBytes == TcpPdu.SHORT_BYTES) {
            fail(Framing.End.HOST.terminated(input, 0));
        } else if (startsAs(TcpPdu.IC_RESPONSE) || startsAs(TcpPdu.C2H_TERMINATE)) {
            want(TcpPdu.headerBytes(input, 0));
        } else {
            fail("the peer does not speak NVMe/TCP. " + CHECK_PORT);
        }
    }

    @Override
    void onFailed(String reason) {
        onFailed.accept(reason);
    }

    @Override
    String overdue() {
        return hasSent()
                ? "the peer accepted the connection but did not answer within " + Messages.seconds(timeout)
                        + ": it is stalled or does not speak NVMe/TCP. " + CHECK_PORT
                : "no answer within " + Messages.seconds(timeout)
                        + ". Check the address, that the machine is up, and any firewall";
    }

    @Override
    String lost(long result) {
        return hasSent() || result == 0
                ? "the peer closed the connection during the handshake: it is stopping, is full or does not speak"
                        + " NVMe/TCP. " + CHECK_PORT
                : Messages.connectFailure((int) -result);
    }

    private void onResponse() throws Violation {
        checkInitialization();
        if (TcpPdu.digests(input, 0) != digests) {
            throw Violation.field(
                    TcpPdu.DIGESTS_AT,
                    "other digest settings than were asked for. Enable them on the target, or connect without"
                            + " --hdr-digest and --data-digest");
        }
        long maxDataBytes = TcpPdu.maxDataBytes(input, 0);
        if (maxDataBytes < MIN_DATA_BYTES || maxDataBytes % 4 != 0) {
            throw Violation.field(TcpPdu.LIMIT_AT, "the invalid data PDU limit " + maxDataBytes);
        }
        release();
        Framing framing = new Framing(Framing.End.HOST, digests, TcpPdu.alignmentBytes(input, 0));
        onLinked.accept(new HostLink(socket, framing, (int) Math.min(maxDataBytes, MAX_DATA_BYTES), new MemoryGate()));
    }
}
