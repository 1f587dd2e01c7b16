package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;

/**
 * What the two ends of a queue have in common: posting, completions and the one path of teardown. The owning reactor's
 * thread makes it and owns it.
 *
 * <p>A queue is drained when its queue pair is in the error state and every request has come back. Software devices
 * never flush what was posted just after the error, and a removed device flushes nothing, so after a while the queue pair
 * is destroyed instead, which also ends DMA. If even that fails, the queue never reports that it is drained.
 */
public abstract class RdmaQueue {
    private static final System.Logger LOG = System.getLogger(RdmaQueue.class.getName());
    private static final Duration LINGER = Duration.ofMillis(50);
    private static final Duration FLUSH_PATIENCE = Duration.ofMillis(100);

    private enum State {
        OPEN,
        /** The last responses are on their way out, and the error state would overtake them. */
        LINGERING,
        CUTTING,
        FLUSHING,
        /** Only the report, or the destruction that must come before it, is still to come. */
        ENDING,
        DRAINED,
        DESTROYED
    }

    protected final SendQueue sends;
    protected final ReceiveQueue receives;
    protected final CmConnection connection;

    private final Reactor owner;
    private final CompletionPoller poller;
    private final int tag;
    private final Timer timer;
    private State state = State.OPEN;
    private boolean dirty;

    protected RdmaQueue(CmConnection connection, QueuePairResources equipment, Reactor owner) {
        this.connection = connection;
        this.owner = owner;
        this.poller = equipment.poller();
        this.tag = poller.attach(this);
        this.sends = new SendQueue(equipment, tag);
        this.receives = new ReceiveQueue(equipment, tag);
        this.timer = owner.timer(this::onTimer);
    }

    protected abstract void reportOpened();

    /** A message is in this buffer, which stays the queue's until it is added to the receives again. */
    protected abstract void onReceived(int buffer, int lengthBytes);

    /** The Send with this note, or the READ for this slot, has ended well. */
    protected abstract void onSendEnded(int note);

    /** Follows the last {@link #onSendEnded} of a completion. */
    protected void onSendRoom() {}

    protected abstract void reportDisconnected(String reason, DisconnectKind kind);

    protected abstract void reportDrained();

    final int tag() {
        return tag;
    }

    protected final boolean isOpen() {
        return state == State.OPEN;
    }

    /** Reports the queue, and posts its receives. */
    public final void open() {
        reportOpened();
        try {
            poller.watch();
            post();
        } catch (IOException e) {
            fail(String.valueOf(e.getMessage()), DisconnectKind.LINK_LOST);
        }
    }

    protected final void flushLater() {
        if (!dirty) {
            dirty = true;
            poller.flushLater(tag);
        }
    }

    final void flush() {
        dirty = false;
        post();
    }

    final void onCompletion(long id, int status, int lengthBytes) {
        int kind = WorkRequestIds.kind(id);
        int number = WorkRequestIds.number(id);
        if (status != WorkRequests.SUCCESS) {
            boolean peersFault =
                    status == (kind == WorkRequestIds.RECEIVE ? WorkRequests.TOO_LONG : WorkRequests.REMOTE_ACCESS);
            fail(WorkRequests.describe(status), peersFault ? DisconnectKind.ERROR : DisconnectKind.LINK_LOST);
        }
        if (kind == WorkRequestIds.RECEIVE) {
            receives.onCompleted();
            if (isOpen()) {
                onReceived(number, lengthBytes);
            }
        } else if (kind == WorkRequestIds.ORDERED) {
            reap(sends.endedBy(number));
        } else {
            sends.reapRead();
            if (isOpen()) {
                onSendEnded(number);
                onSendRoom();
            }
        }
        if (!isOpen()) {
            advanceTeardown();
        }
    }

    /** The connection manager says that the connection is over. What arrived before that still counts. */
    public final void onLost(String reason, DisconnectKind kind) {
        if (isOpen()) {
            poller.catchUp();
        }
        fail(reason, kind);
    }

    /** Ends the connection at once, and says why unless it was already ending. */
    public final void fail(String reason, DisconnectKind kind) {
        boolean wasOpen = isOpen();
        if (wasOpen || state == State.LINGERING) {
            cut();
        }
        if (wasOpen) {
            reportDisconnected(reason, kind);
        }
    }

    /** Ends the connection at this side's wish. */
    protected final void close(boolean sendGathered) {
        if (!isOpen()) {
            return;
        }
        if (sendGathered && receives.post() == 0 && sends.post() == 0 && !sends.isIdle()) {
            state = State.LINGERING;
            timer.start(LINGER);
        } else {
            cut();
        }
    }

    /** Leaves the reactor. The caller then releases the connection. */
    protected final void detach() {
        if (state != State.DRAINED) {
            throw new IllegalStateException(
                    "a queue is destroyed once, after it has drained, and this one is " + state);
        }
        state = State.DESTROYED;
        poller.detach(tag);
    }

    private void post() {
        if (!isOpen()) {
            return;
        }
        // Receives go first: what is sent lets the peer send more, and iWARP hangs up on a message that finds none.
        int error = receives.post();
        if (error == 0) {
            error = sends.post();
        }
        if (error != 0) {
            fail("the RDMA device refused a work request: " + Errno.describe(error), DisconnectKind.LINK_LOST);
        }
    }

    private void reap(int count) {
        for (int i = 0; i < count; i++) {
            int note = sends.reap();
            if (note != SendQueue.NO_NOTE && isOpen()) {
                onSendEnded(note);
            }
        }
        onSendRoom();
    }

    private void cut() {
        state = State.CUTTING;
        timer.cancel();
        connection.steps.run(connection::cut, owner, _ -> {
            state = State.FLUSHING;
            timer.start(FLUSH_PATIENCE);
            advanceTeardown();
        });
    }

    private void advanceTeardown() {
        if (state == State.LINGERING && sends.isIdle()) {
            cut();
        } else if (state == State.FLUSHING && sends.isIdle() && receives.isIdle()) {
            state = State.ENDING;
            timer.cancel();
            owner.execute(this::drained);
        }
    }

    private void onTimer() {
        if (state == State.LINGERING) {
            cut();
            return;
        }
        state = State.ENDING;
        connection.steps.run(connection::destroyQueuePair, owner, failure -> {
            if (failure == null) {
                poller.catchUp(); // Its room in the completion queue is about to be someone else's.
                drained();
            } else {
                LOG.log(Level.ERROR, failure.getMessage());
            }
        });
    }

    private void drained() {
        state = State.DRAINED;
        reportDrained();
    }
}
