package io.nvmf4j.tcp;

import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Answers an ICReq, and reads the header of the first capsule, which says which queue the host wants. Until then a
 * connection costs only a descriptor and a few hundred bytes. The control reactor owns it.
 */
final class TargetHandshake extends TcpHandshake {
    static final Duration REQUEST_TIMEOUT = Duration.ofSeconds(10);

    /** Longer, because Linux initializes the connections of all its I/O queues before it sends Connect on the first. */
    static final Duration CONNECT_TIMEOUT = Duration.ofSeconds(30);

    private static final int TLS_HANDSHAKE_RECORD = 0x16;

    private final TcpListener listener;
    private final Timer deadline;
    private @Nullable PduFraming agreed;

    TargetHandshake(TcpListener listener, TcpSocket socket) {
        super(listener.control, socket, PduFraming.End.TARGET);
        this.listener = listener;
        this.deadline = listener.control.timer(() -> fail(timeoutFailure()));
    }

    @Override
    void onReceived(int lengthBytes) throws PduException {
        PduFraming framing = agreed;
        if (framing == null) {
            onRequest(lengthBytes);
        } else if (lengthBytes == TcpPdu.COMMON_BYTES) {
            expect(framing.checkStart(input, 0));
        } else if (TcpPdu.type(input, 0) == TcpPdu.H2C_TERMINATE) {
            fail(PduFraming.End.TARGET.describeTermination(input, 0));
        } else {
            framing.checkHeader(input, 0, lengthBytes, listener.crc);
            if (TcpPdu.type(input, 0) != TcpPdu.COMMAND) {
                throw PduException.of(TcpPdu.SEQUENCE_ERROR, "data before any command");
            }
            admit(framing, input.asSlice(0, lengthBytes).toArray(Wire.U8));
        }
    }

    @Override
    void onFailed(IOException failure) {
        listener.forget(this);
        listener.acceptor.onRejected(socket.remote(), String.valueOf(failure.getMessage()));
    }

    @Override
    void startDeadline() {
        deadline.start(REQUEST_TIMEOUT);
    }

    @Override
    void cancelDeadline() {
        deadline.cancel();
    }

    private IOException timeoutFailure() {
        return new IOException(
                agreed == null
                        ? "no NVMe/TCP handshake within " + TcpErrors.seconds(REQUEST_TIMEOUT)
                        : "no command within " + TcpErrors.seconds(CONNECT_TIMEOUT) + " of the handshake");
    }

    @Override
    IOException transferFailure(long result) {
        return new IOException(TcpErrors.lost("host", result) + " before its first command");
    }

    private void onRequest(int lengthBytes) throws PduException {
        if (lengthBytes == TcpPdu.IC_BYTES) {
            checkInitialization();
            int digests = TcpPdu.digests(input, 0);
            agreed = new PduFraming(PduFraming.End.TARGET, digests, TcpPdu.alignmentBytes(input, 0));
            TcpPdu.putIcResponse(output, 0, digests, TcpTargetQueue.MAX_DATA_BYTES);
            send(TcpPdu.IC_BYTES);
            deadline.start(CONNECT_TIMEOUT);
        } else if (startsAs(TcpPdu.IC_REQUEST)) {
            expect(TcpPdu.IC_BYTES);
        } else if (TcpPdu.type(input, 0) == TLS_HANDSHAKE_RECORD) {
            fail("the peer asks for TLS, which this target does not offer. Connect without --tls");
        } else {
            fail("the peer does not speak NVMe/TCP. Check which port it means to reach");
        }
    }

    private void admit(PduFraming framing, byte[] header) {
        release();
        listener.forget(this);
        Command command = new Command().readFrom(input, TcpPdu.COMMON_BYTES);
        boolean connect = Fabrics.isConnect(command);
        int queueId = connect ? Fabrics.queueId(command) : 0;
        int entries = connect ? Fabrics.queueEntries(command) : Fabrics.ADMIN_QUEUE_ENTRIES;
        Acceptor.Decision decision;
        try {
            decision = listener.acceptor.admit(
                    new Acceptor.Request(socket.local(), socket.remote(), queueId, entries, null));
        } catch (RuntimeException e) {
            socket.close();
            throw e;
        }
        switch (decision) {
            case Acceptor.Admitted admitted ->
                admitted.owner().execute(() -> TcpTargetQueue.open(socket, framing, admitted, header));
            case Acceptor.Refused _ -> {
                // A status tells the host's user more than a closed connection does.
                new Completion()
                        .set(0, 0, queueId, command.id(), Status.CONNECT_CONTROLLER_BUSY)
                        .writeTo(output, TcpPdu.COMMON_BYTES);
                sendFinalPdu(framing.finishHeader(output, 0, TcpPdu.RESPONSE, 0, 0, listener.crc));
                socket.close();
            }
        }
    }
}
