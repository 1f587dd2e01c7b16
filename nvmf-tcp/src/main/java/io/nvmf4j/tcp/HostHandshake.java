package io.nvmf4j.tcp;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.reactor.Deadline;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession.QueueSettings;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;

/** Waits for the TCP connection, sends an ICReq, checks the ICResp and creates the queue. The control reactor owns it. */
final class HostHandshake extends TcpHandshake {
    private static final int MIN_DATA_BYTES = 4096;
    private static final int MAX_DATA_BYTES = 1 << 30;
    private static final String CHECK_PORT = "Check the port, and that the target serves NVMe/TCP there without TLS";

    final CompletableFuture<Void> connected = new CompletableFuture<>();
    private final TcpSession session;
    private final QueueSettings settings;
    private final Reactor owner;
    private final HostQueue.Handler handler;
    private final int digests;
    private final Deadline deadline;

    HostHandshake(
            TcpSession session, TcpSocket socket, QueueSettings settings, Reactor owner, HostQueue.Handler handler) {
        super(session.control, socket, PduFraming.End.HOST);
        this.session = session;
        this.settings = settings;
        this.owner = owner;
        this.handler = handler;
        this.digests = (session.settings.headerDigest() ? TcpPdu.HEADER_DIGEST : 0)
                | (session.settings.dataDigest() ? TcpPdu.DATA_DIGEST : 0);
        this.deadline = new Deadline(session.control, () -> null, () -> fail(timeoutFailure()), this::fail);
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
        connected.completeExceptionally(session.connectFailure(failure));
    }

    @Override
    void startDeadline() {
        deadline.start(settings.timeout());
    }

    @Override
    void cancelDeadline() {
        deadline.cancel();
    }

    private IOException timeoutFailure() {
        String timeout = TcpErrors.seconds(settings.timeout());
        return hasSent()
                ? FailureCause.NO_ANSWER.failure(
                        "the peer accepted the connection but did not answer within " + timeout
                                + ": it is stalled or does not speak NVMe/TCP",
                        CHECK_PORT)
                : TcpErrors.noAnswer("no answer within " + timeout);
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
        PduFraming framing = new PduFraming(PduFraming.End.HOST, digests, TcpPdu.alignmentBytes(input, 0));
        try {
            int limitBytes = (int) Math.min(maxDataBytes, MAX_DATA_BYTES);
            handOver(new TcpHostQueue(owner, socket, framing, limitBytes, settings, handler));
        } catch (IOException e) {
            fail(e);
        }
    }

    private void handOver(TcpHostQueue queue) {
        release();
        session.onOpened(queue);
        owner.execute(() -> {
            queue.attach();
            handler.onOpened(queue);
        });
        connected.complete(null);
    }
}
