package io.nvmf4j.tcp;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.TcpPdu;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.time.Duration;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Waits for the TCP connection, sends an ICReq and checks the ICResp. The control reactor owns it. */
final class HostHandshake extends TcpHandshake {
    private static final int MIN_DATA_BYTES = 4096;
    private static final int MAX_DATA_BYTES = 1 << 30;
    private static final String CHECK_PORT = "Check the port, and that the target serves NVMe/TCP there without TLS";

    private final int digests;
    private final Duration timeout;
    private final Consumer<HostLink> onLinked;
    private final Consumer<IOException> onFailed;
    private @Nullable IOException diagnosed;

    HostHandshake(
            Reactor control,
            TcpSocket socket,
            int digests,
            Duration timeout,
            Consumer<HostLink> onLinked,
            Consumer<IOException> onFailed) {
        super(control, socket, PduFraming.End.HOST);
        this.digests = digests;
        this.timeout = timeout;
        this.onLinked = onLinked;
        this.onFailed = onFailed;
        TcpPdu.putIcRequest(output, 0, digests);
        send(TcpPdu.IC_BYTES);
    }

    @Override
    void onReceived(int lengthBytes) throws PduException {
        if (lengthBytes == TcpPdu.IC_BYTES) {
            onResponse();
        } else if (lengthBytes == TcpPdu.SHORT_BYTES) {
            fail(PduFraming.End.HOST.terminated(input, 0));
        } else if (startsAs(TcpPdu.IC_RESPONSE) || startsAs(TcpPdu.C2H_TERMINATE)) {
            want(TcpPdu.headerBytes(input, 0));
        } else {
            fail(remember(FailureCause.NO_LISTENER
                    .seen("the peer does not speak NVMe/TCP", CHECK_PORT)
                    .failure()));
        }
    }

    @Override
    void onFailed(String reason) {
        onFailed.accept(new IOException(reason, diagnosed));
    }

    @Override
    String overdue() {
        return remember(
                hasSent()
                        ? FailureCause.NO_ANSWER
                                .seen(
                                        "the peer accepted the connection but did not answer within "
                                                + TcpErrors.seconds(timeout)
                                                + ": it is stalled or does not speak NVMe/TCP",
                                        CHECK_PORT)
                                .failure()
                        : TcpErrors.silence("no answer within " + TcpErrors.seconds(timeout)));
    }

    @Override
    String lost(long result) {
        return remember(
                hasSent() || result == 0
                        ? FailureCause.CONNECT_FAILED
                                .seen(
                                        "the peer closed the connection during the handshake: it is stopping, is full or does not speak"
                                                + " NVMe/TCP",
                                        CHECK_PORT)
                                .failure()
                        : TcpErrors.connectFailure((int) -result));
    }

    /** A handshake fails with words alone, so the diagnosis behind them is kept for its report. */
    private String remember(IOException failure) {
        diagnosed = failure;
        return String.valueOf(failure.getMessage());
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
        onLinked.accept(
                new HostLink(socket, framing, (int) Math.min(maxDataBytes, MAX_DATA_BYTES), new BufferAccessGuard()));
    }
}
