package io.nvmf4j.tcp;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/**
 * What the two ends' queues share: a socket after its handshake, its framing, and the one way in which it ends. The
 * reactor's thread owns it. Whatever ends it only marks it; the poller's next poll closes it and tells the handler.
 */
abstract sealed class TcpQueue permits TcpHostQueue, TcpTargetQueue {
    private enum State {
        OPEN,
        ENDING,
        CLOSED
    }

    final TcpSocket socket;
    final PduSender sender;
    PduReceiver receiver;

    /** Whether it is in the poller's line of that name. */
    boolean inReadable;

    boolean inUnsent;
    boolean inReporting;

    private final Reactor reactor;
    private final PduFraming framing;
    private final PduFraming.End end;
    private TcpPoller poller;
    private Selector.@Nullable Watch watch;
    private State state = State.OPEN;
    private boolean blocked;
    private DisconnectKind kind = DisconnectKind.LINK_LOST;
    private boolean sendsLastWords;
    private long sendError;
    private @Nullable String reason;

    /** Any thread may make it, and the reactor's then calls {@link #attach}. If it throws, the socket is the caller's. */
    @SuppressWarnings("NullAway.Init")
    TcpQueue(Reactor reactor, TcpSocket socket, PduFraming framing, int slotCount) throws IOException {
        this.reactor = reactor;
        this.socket = socket;
        this.framing = framing;
        end = framing.end();
        sender = new PduSender(framing, slotCount);
    }

    /** Handles a checked header. If data follows, it tells the receiver where that goes. */
    abstract void onHeader(MemorySegment pdu, long at, long dataBytes) throws PduException;

    /** The data that was expected is all there. */
    abstract void onData(int lengthBytes, boolean intact);

    /** Whether something that waited for bytes to leave is due. */
    abstract boolean hasSent();

    /** Carries on with all such things. */
    abstract void onSent();

    /** The socket is closed. The reason is null if the queue's user asked for that. */
    abstract void onClosed(@Nullable String reason, DisconnectKind kind);

    /** Brackets each touch of the slots' data. False means that the memory is gone, and the connection ending. */
    abstract boolean enterMemory();

    abstract void leaveMemory();

    final void attach() {
        poller = TcpPoller.of(reactor);
        poller.add(this);
        receiver = new PduReceiver(this, framing, poller);
        sender.use(poller.crc);
        try {
            watch = reactor.watch(socket.fd(), this::onReady);
        } catch (IOException e) {
            lose(String.valueOf(e.getMessage()));
        }
    }

    final boolean isOpen() {
        return state == State.OPEN;
    }

    /** Has what was queued sent when the reactor flushes. */
    final void sendSoon() {
        if (!inUnsent && !blocked) {
            poller.addUnsent(this);
        }
    }

    /** Ends it at the user's wish. */
    final void end(boolean sendQueued) {
        end(null, DisconnectKind.LINK_LOST, sendQueued);
        reason = null;
    }

    final void lose(String why) {
        lose(why, DisconnectKind.LINK_LOST);
    }

    final void lose(String why, DisconnectKind how) {
        end(why, how, false);
    }

    /** The result is the socket's: 0 at the end of the stream, or a negated error number. */
    final void onTransferFailed(long result) {
        lose(
                TcpErrors.lost(end.peer, result),
                TcpErrors.meansClosed(result) ? DisconnectKind.CLOSED_BY_PEER : DisconnectKind.LINK_LOST);
    }

    final void onTerminated(String why) {
        end(why, DisconnectKind.ERROR, false);
    }

    final void terminate(PduException violation, MemorySegment faulty) {
        if (isOpen()) {
            sender.terminate(violation, faulty);
            end(end.broke(violation), DisconnectKind.ERROR, true);
        }
    }

    final void flush() {
        if (!isOpen() || !enterMemory()) {
            return;
        }
        long result = sender.send(socket, poller.vector);
        leaveMemory();
        if (result < 0) {
            // What the peer sent before it left, such as a termination request, says more than this error.
            poller.addReadable(this);
            sendError = result;
            return;
        }
        setBlocked(!sender.isEmpty());
        if (hasSent()) {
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

    final void report() {
        if (state == State.OPEN) {
            onSent();
        } else if (state == State.ENDING) {
            close();
        }
    }

    private void end(@Nullable String why, DisconnectKind how, boolean sendQueued) {
        if (isOpen()) {
            state = State.ENDING;
            reason = why;
            kind = how;
            sendsLastWords = sendQueued;
            poller.addReporting(this);
        }
    }

    private void close() {
        state = State.CLOSED;
        if (sendsLastWords && enterMemory()) {
            sender.send(socket, poller.vector);
            leaveMemory();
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
        onClosed(reason, kind);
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
