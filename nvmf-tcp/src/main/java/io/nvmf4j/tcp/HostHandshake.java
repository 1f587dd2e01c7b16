package io.nvmf4j.tcp;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.TcpPdu;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.time.Duration;
import java.util.function.Consumer;

/** Waits for the TCP connection, sends an ICReq and checks the ICResp. The control reactor owns it. */
final class HostHandshake extends TcpHandshake {
    private static final int MIN_DATA_BYTES = 4096;
    private static final int MAX_DATA_BYTES = 1 << 30;
    private static final String CHECK_PORT = "Check the port, and that the target serves NVMe/TCP there without TLS";

    private final int digests;
    private final Duration timeout;
    private final Consumer<InitializedConnection> onInitialized;
    private final Consumer<IOException> onFailed;

    HostHandshake(
            Reactor control,
            TcpSocket socket,
            int digests,
            Duration timeout,
            Consumer<InitializedConnection> onInitialized,
            Consumer<IOException> onFailed) {
        super(control, socket, PduFraming.End.HOST);
        this.digests = digests;
        this.timeout = timeout;
        this.onInitialized = onInitialized;
        this.onFailed = onFailed;
        TcpPdu.putIcRequest(output, 0, digests);
        send(TcpPdu.IC_BYTES);
    }

    @Override
    void onReceived(int lengthBytes) throws PduException {
        if (lengthBytes == TcpPdu.IC_BYTES) {
            onResponse();
        } else if (lengthBytes == TcpPdu.SHORT_BYTES) {
            fail(PduFraming.End.HOST.describeTermination(input, 0));
        } else if (startsAs(TcpPdu.IC_RESPONSE) || startsAs(TcpPdu.C2H_TERMINATE)) {
            expect(TcpPdu.headerBytes(input, 0));
        } else {
            fail(FailureCause.NO_LISTENER.failure("the peer does not speak NVMe/TCP", CHECK_PORT));
        }
    }

    @Override
    void onFailed(IOException failure) {
        onFailed.accept(failure);
    }

    @Override
    IOException timeoutFailure() {
        return hasSent()
                ? FailureCause.NO_ANSWER.failure(
                        "the peer accepted the connection but did not answer within "
                                + TcpErrors.seconds(timeout)
                                + ": it is stalled or does not speak NVMe/TCP",
                        CHECK_PORT)
                : TcpErrors.noAnswer("no answer within " + TcpErrors.seconds(timeout));
    }

    @Override
    IOException transferFailure(long result) {
        return hasSent() || result == 0
                ? FailureCause.CONNECT_FAILED.failure(
                        "the peer closed the connection during the handshake: it is stopping, is full or does not speak"
                                + " NVMe/TCP",
                        CHECK_PORT)
                : TcpErrors.connectFailure((int) -result);
    }

    private void onResponse() throws PduException {
        checkInitialization();
        if (TcpPdu.digests(input, 0) != digests) {
            throw PduException.field(
                    TcpPdu.DIGESTS_AT,
                    "other digest settings than were asked for. Enable them on the target, or connect without"
                            + " --hdr-digest and --data-digest");
        }
        long maxDataBytes = TcpPdu.maxDataBytes(input, 0);
        if (maxDataBytes < MIN_DATA_BYTES || maxDataBytes % 4 != 0) {
            throw PduException.field(TcpPdu.LIMIT_AT, "the invalid data PDU limit " + maxDataBytes);
        }
        release();
        PduFraming framing = new PduFraming(PduFraming.End.HOST, digests, TcpPdu.alignmentBytes(input, 0));
        onInitialized.accept(new InitializedConnection(
                socket, framing, (int) Math.min(maxDataBytes, MAX_DATA_BYTES), new BufferAccessGuard()));
    }
}
