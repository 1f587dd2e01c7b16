package io.nvmf4j.tcp;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.TeardownHandler;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * What the host's and the target's queues have in common: an initialized connection, its PDUs, and teardown. The
 * queue's reactor owns it. A disconnect or a failure only marks the queue as closing. The next poll then closes the
 * socket and calls the handler.
 */
abstract sealed class TcpQueue permits TcpHostQueue, TcpTargetQueue {
    private enum State {
        OPEN,
        CLOSING,
        CLOSED
    }

    final Reactor reactor;
    final TcpSocket socket;
    final PduSender sender;
    PduReceiver receiver;

    /** Whether this queue is in the {@link TcpPoller}'s list of that name. */
    boolean inReadable;

    boolean inUnsent;
    boolean inReporting;

    private final TeardownHandler handler;
    private final PduFraming framing;
    private final PduFraming.End end;
    private TcpPoller poller;
    private Selector.@Nullable Watch watch;
    private State state = State.OPEN;

    /** Whether the socket took only a part of the queued bytes. Sending resumes when it is writable. */
    private boolean blocked;

    private DisconnectKind kind = DisconnectKind.LINK_LOST;
    private boolean sendsFinalPdus;
    private long sendError;
    private @Nullable String reason;

    /** Any thread may call this; the reactor then calls {@link #attach}. If it throws, the caller keeps the socket. */
    @SuppressWarnings("NullAway.Init")
    TcpQueue(Reactor reactor, TcpSocket socket, PduFraming framing, int slotCount, TeardownHandler handler)
            throws IOException {
        this.reactor = reactor;
        this.handler = handler;
        this.socket = socket;
        this.framing = framing;
        end = framing.end();
        sender = new PduSender(framing, slotCount);
    }

    /** Handles a PDU header that passed the common checks. If data follows, it tells the receiver where to put it. */
    abstract void onHeader(MemorySegment pdu, long at, long dataBytes) throws PduException;

    /** All of the PDU's data has arrived. {@code intact} is false if it failed its data digest. */
    abstract void onData(int lengthBytes, boolean intact);

    /** Whether a slot was waiting for its PDU to be sent, and that has now happened. */
    abstract boolean hasSentSlot();

    /** Continues each slot whose PDU has been sent. */
    abstract void onSent();

    /** The socket is closed, and the handler is about to be called. */
    void onClosed() {}

    /** Call this before accessing a slot's data. False means that access was revoked, and the queue is closing. */
    boolean beginBufferAccess() {
        return true; // A target's buffers stay valid until the queue has drained.
    }

    void endBufferAccess() {}

    final void attach() {
        poller = TcpPoller.of(reactor);
        poller.add(this);
        receiver = new PduReceiver(this, framing, poller);
        sender.use(poller.crc);
        try {
            watch = reactor.watch(socket.fd(), this::onReady);
        } catch (IOException e) {
            fail(String.valueOf(e.getMessage()));
        }
    }

    final boolean isOpen() {
        return state == State.OPEN;
    }

    /** Schedules the queued PDUs to be sent when the reactor flushes. */
    final void sendSoon() {
        if (!inUnsent && !blocked) {
            poller.addUnsent(this);
        }
    }

    /** Ends the connection because the queue's user asked for it. */
    final void beginClose(boolean sendQueued) {
        beginClose(null, DisconnectKind.LINK_LOST, sendQueued);
        reason = null;
    }

    final void fail(String why) {
        fail(why, DisconnectKind.LINK_LOST);
    }

    final void fail(String why, DisconnectKind how) {
        beginClose(why, how, false);
    }

    /** The result is the socket's: 0 at the end of the stream, or a negated error number. */
    final void onTransferFailed(long result) {
        fail(
                TcpErrors.lost(end.peer, result),
                TcpErrors.meansClosed(result) ? DisconnectKind.CLOSED_BY_PEER : DisconnectKind.LINK_LOST);
    }

    final void terminate(PduException violation, MemorySegment faulty) {
        if (isOpen()) {
            sender.terminate(violation, faulty);
            beginClose(end.describeViolation(violation), DisconnectKind.ERROR, true);
        }
    }

    final void flush() {
        if (!isOpen() || !beginBufferAccess()) {
            return;
        }
        long result = sender.send(socket, poller.vector);
        endBufferAccess();
        if (result < 0) {
            // Read first: what the peer sent before it left, such as a termination request, says more than this error.
            poller.addReadable(this);
            sendError = result;
            return;
        }
        setBlocked(!sender.isEmpty());
        if (hasSentSlot()) {
            poller.addReporting(this);
        }
    }

    final boolean receive() {
        if (!isOpen()) {
            return false;
        }
        boolean progress = receiver.receive(socket);
        if (sendError != 0 && !progress) {
            onTransferFailed(sendError);
        }
        return progress;
    }

    /** Calls the handler for what a flush or a failure left to do: slots that were sent, or the close. */
    final void report() {
        if (state == State.OPEN) {
            onSent();
        } else if (state == State.CLOSING) {
            close();
        }
    }

    private void beginClose(@Nullable String why, DisconnectKind how, boolean sendQueued) {
        if (isOpen()) {
            state = State.CLOSING;
            reason = why;
            kind = how;
            sendsFinalPdus = sendQueued;
            poller.addReporting(this);
        }
    }

    private void close() {
        state = State.CLOSED;
        if (sendsFinalPdus && beginBufferAccess()) {
            sender.send(socket, poller.vector);
            endBufferAccess();
        }
        if (watch != null) {
            watch.cancel();
        }
        setBlocked(false);
        if (end == PduFraming.End.HOST) {
            socket.abort();
        }
        socket.close();
        sender.free();
        poller.remove(this);
        onClosed();
        try {
            if (reason != null) { // Null if the queue's user asked for the end.
                handler.onDisconnected(reason, kind);
            }
        } finally {
            handler.onDrained();
        }
    }

    private void setBlocked(boolean now) {
        if (blocked != now) {
            blocked = now;
            poller.countBlocked(now ? 1 : -1);
            if (isOpen() && watch != null) {
                watch.interest(true, now);
            }
        }
    }

    private void onReady(boolean readable, boolean writable) {
        if (readable) {
            poller.addReadable(this);
        }
        if (writable && blocked) {
            poller.addUnsent(this);
        }
    }
}
