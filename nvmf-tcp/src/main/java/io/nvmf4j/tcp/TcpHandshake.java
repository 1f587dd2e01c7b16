package io.nvmf4j.tcp;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.proto.TcpPdu;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * A connection before it is a queue: it sends and reads exact numbers of bytes, in turn and under a deadline. The
 * control reactor owns it, and it owns the socket until it is released or fails.
 */
abstract sealed class TcpHandshake permits HostHandshake, TargetHandshake {
    final TcpSocket socket;
    final MemorySegment input = Arena.ofAuto().allocate(TcpPdu.IC_BYTES);
    final MemorySegment output = Arena.ofAuto().allocate(TcpPdu.MAX_TERMINATE_BYTES);

    private final Reactor control;
    private final PduFraming.End end;
    private final IoVector vector = new IoVector(1);
    private final Timer deadline;
    private Selector.@Nullable Watch watch;
    private int wantedBytes = TcpPdu.COMMON_BYTES;
    private int receivedBytes;
    private int outputBytes;
    private int sentBytes;
    private boolean over;

    TcpHandshake(Reactor control, TcpSocket socket, PduFraming.End end) {
        this.control = control;
        this.socket = socket;
        this.end = end;
        deadline = control.timer(() -> fail(overdue()));
    }

    /** The bytes that were wanted have come: at first, a common header. */
    abstract void onReceived(int lengthBytes) throws PduException;

    /** The socket is closed. */
    abstract void onFailed(String reason);

    abstract String overdue();

    /** Why a transfer that returned this ended the handshake. */
    abstract String lost(long result);

    final void start(Duration timeout) {
        try {
            watch = control.watch(socket.fd(), (readable, writable) -> advance());
        } catch (IOException e) {
            fail(String.valueOf(e.getMessage()));
            return;
        }
        allow(timeout);
        advance();
    }

    final void allow(Duration timeout) {
        deadline.start(timeout);
    }

    /** Reads on, until the input has this many bytes. */
    final void want(int lengthBytes) {
        wantedBytes = lengthBytes;
    }

    /** Sends the output, and then reads a new common header. */
    final void send(int lengthBytes) {
        outputBytes = lengthBytes;
        sentBytes = 0;
        receivedBytes = 0;
        wantedBytes = TcpPdu.COMMON_BYTES;
    }

    final boolean hasSent() {
        return sentBytes > 0;
    }

    /** Sends the output if that can be done at once. */
    final void sendLastWords(int lengthBytes) {
        socket.send(vector.clear().add(output.address(), lengthBytes));
    }

    /** Gives the socket up to the caller. */
    final void release() {
        over = true;
        deadline.cancel();
        if (watch != null) {
            watch.cancel();
        }
    }

    final void fail(String reason) {
        if (!over) {
            release();
            socket.close();
            onFailed(reason);
        }
    }

    /** Checks what an ICReq and an ICResp have in common. */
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

    /** Whether the input starts as a PDU of this type, which has no digest or data, must. */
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
            while (!over && step()) {
                if (sentBytes == outputBytes && receivedBytes == wantedBytes) {
                    onReceived(receivedBytes);
                }
            }
        } catch (PduException violation) {
            MemorySegment faulty = input.asSlice(0, receivedBytes);
            sendLastWords(
                    TcpPdu.putTerminate(output, 0, end.ownTerminate, violation.status, violation.information, faulty));
            fail(end.broke(violation));
        }
        if (!over && watch != null) {
            watch.interest(sentBytes == outputBytes, sentBytes < outputBytes);
        }
    }

    private boolean step() {
        boolean sending = sentBytes < outputBytes;
        long result = sending
                ? socket.send(vector.clear().add(output.address() + sentBytes, outputBytes - sentBytes))
                : socket.receive(vector.clear().add(input.address() + receivedBytes, wantedBytes - receivedBytes));
        if (result <= 0) {
            if (result != -Errno.EAGAIN) {
                fail(lost(result));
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
