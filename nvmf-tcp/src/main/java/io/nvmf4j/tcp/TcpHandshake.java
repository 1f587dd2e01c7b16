package io.nvmf4j.tcp;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * Connection initialization: the exchange of ICReq and ICResp before a connection becomes a queue. It alternates
 * between sending and reading an exact number of bytes, under a deadline. The control reactor owns it. It owns the
 * socket until {@link #release} or a failure.
 */
abstract sealed class TcpHandshake permits HostHandshake, TargetHandshake {
    final TcpSocket socket;
    final MemorySegment input = Arena.ofAuto().allocate(TcpPdu.IC_BYTES);
    final MemorySegment output = Arena.ofAuto().allocate(TcpPdu.MAX_TERMINATE_BYTES);

    private final Reactor control;
    private final PduFraming.End end;
    private final IoVector vector = new IoVector(1);
    private Selector.@Nullable Watch watch;
    private int expectedBytes = TcpPdu.COMMON_BYTES;
    private int receivedBytes;
    private int outputBytes;
    private int sentBytes;
    private boolean finished;

    TcpHandshake(Reactor control, TcpSocket socket, PduFraming.End end) {
        this.control = control;
        this.socket = socket;
        this.end = end;
    }

    /** The expected bytes have arrived. At first that is a PDU's common header. */
    abstract void onReceived(int lengthBytes) throws PduException;

    /** The handshake failed, and the socket is already closed. */
    abstract void onFailed(IOException failure);

    abstract void startDeadline();

    abstract void cancelDeadline();

    /** The failure to report when a send or receive returned this result. */
    abstract IOException transferFailure(long result);

    final void start() {
        try {
            watch = control.watch(socket.fd(), (readable, writable) -> advance());
        } catch (IOException e) {
            fail(e);
            return;
        }
        startDeadline();
        advance();
    }

    /** Keeps reading until the input has this many bytes. */
    final void expect(int lengthBytes) {
        expectedBytes = lengthBytes;
    }

    /** Sends the output, and then reads a new common header. */
    final void send(int lengthBytes) {
        outputBytes = lengthBytes;
        sentBytes = 0;
        receivedBytes = 0;
        expectedBytes = TcpPdu.COMMON_BYTES;
    }

    final boolean hasSent() {
        return sentBytes > 0;
    }

    /** Sends the output if that can be done at once. */
    final void sendFinalPdu(int lengthBytes) {
        socket.send(vector.clear().add(output.address(), lengthBytes));
    }

    /** Ends the handshake, and passes ownership of the socket to the caller. */
    final void release() {
        finished = true;
        cancelDeadline();
        if (watch != null) {
            watch.cancel();
        }
    }

    final void fail(String reason) {
        fail(new IOException(reason));
    }

    final void fail(IOException failure) {
        if (!finished) {
            release();
            socket.close();
            onFailed(failure);
        }
    }

    /** Checks PFV, and HPDA or CPDA (NVMe over TCP Transport Specification, sections 3.6.2.2 and 3.6.2.3). */
    final void checkInitialization() throws PduException {
        if (TcpPdu.version(input, 0) != 0) {
            throw new PduException(
                    TcpPdu.UNSUPPORTED_PARAMETER,
                    TcpPdu.VERSION_AT,
                    "the PDU format version " + TcpPdu.version(input, 0) + ", and only 0 is supported");
        }
        if (TcpPdu.alignmentBytes(input, 0) > TcpPdu.MAX_ALIGNMENT_BYTES) {
            throw PduException.field(TcpPdu.ALIGNMENT_AT, "a data alignment of " + TcpPdu.alignmentBytes(input, 0));
        }
    }

    /** Whether the input starts with a valid common header of this type: an ICReq, ICResp or termination request. */
    final boolean startsAs(int type) {
        long totalBytes = TcpPdu.totalBytes(input, 0);
        int headerBytes = TcpPdu.headerBytesOf(type);
        return TcpPdu.type(input, 0) == type
                && TcpPdu.headerBytes(input, 0) == headerBytes
                && totalBytes >= headerBytes
                && totalBytes <= (type == end.peerTerminate ? TcpPdu.MAX_TERMINATE_BYTES : headerBytes);
    }

    private void advance() {
        try {
            while (!finished && step()) {
                if (sentBytes == outputBytes && receivedBytes == expectedBytes) {
                    onReceived(receivedBytes);
                }
            }
        } catch (PduException violation) {
            MemorySegment faulty = input.asSlice(0, receivedBytes);
            sendFinalPdu(
                    TcpPdu.putTerminate(output, 0, end.ownTerminate, violation.status, violation.information, faulty));
            fail(end.describeViolation(violation));
        }
        if (!finished && watch != null) {
            watch.interest(sentBytes == outputBytes, sentBytes < outputBytes);
        }
    }

    private boolean step() {
        boolean sending = sentBytes < outputBytes;
        long result = sending
                ? socket.send(vector.clear().add(output.address() + sentBytes, outputBytes - sentBytes))
                : socket.receive(vector.clear().add(input.address() + receivedBytes, expectedBytes - receivedBytes));
        if (result <= 0) {
            if (result != -Errno.EAGAIN) {
                fail(transferFailure(result));
            }
            return false;
        }
        if (sending) {
            sentBytes += (int) result;
        } else {
            receivedBytes += (int) result;
        }
        return true;
    }
}
