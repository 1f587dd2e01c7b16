package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.TeardownHandler;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;

/**
 * What the host's and the target's queues have in common: posting work requests, handling completions, and teardown.
 * The queue's reactor creates and owns it.
 *
 * <p>A queue is drained when its queue pair is in the error state and every work request has completed. But software
 * devices never flush a request that was posted just after the error, and a removed device flushes nothing. So after a
 * timeout the queue pair is destroyed instead, which also ends DMA. If even that fails, the queue never reports that it
 * has drained.
 */
public abstract class RdmaQueue {
    private static final System.Logger LOG = System.getLogger(RdmaQueue.class.getName());
    private static final Duration LINGER = Duration.ofMillis(50);
    private static final Duration FLUSH_TIMEOUT = Duration.ofMillis(100);

    private enum State {
        OPEN,
        /** The last responses are being sent. Moving to the error state now would discard them. */
        LINGERING,
        /** A set-up thread is disconnecting, and moving the queue pair to the error state. */
        DISCONNECTING,
        /** The device is completing the posted requests with errors. */
        FLUSHING,
        /** The drain is about to be reported, if necessary after the queue pair is destroyed. */
        ENDING,
        DRAINED,
        DESTROYED
    }

    protected final SendQueue sends;
    protected final ReceiveQueue receives;
    protected final CmConnection connection;
    final int tag;

    private final Reactor owner;
    private final TeardownHandler handler;
    private final CompletionPoller poller;
    private final Timer timer;
    private State state = State.OPEN;
    private boolean flushScheduled;

    protected RdmaQueue(CmConnection connection, QueuePairResources resources, Reactor owner, TeardownHandler handler) {
        this.connection = connection;
        this.owner = owner;
        this.handler = handler;
        this.poller = resources.poller();
        this.tag = poller.attach(this);
        this.sends = new SendQueue(resources, tag);
        this.receives = new ReceiveQueue(resources, tag);
        this.timer = owner.timer(this::onTimer);
    }

    /** A capsule arrived in this buffer. The buffer is not reused until it is added to {@link #receives} again. */
    protected abstract void onReceived(int buffer, int lengthBytes);

    /** The Send or the RDMA READ for this slot has completed successfully. */
    protected abstract void onSendCompleted(int slotIndex);

    /** Called after each send completion, because the send queue has free entries again. */
    protected void onSendQueueSpace() {}

    protected final boolean isOpen() {
        return state == State.OPEN;
    }

    /** Posts the receives. Call it just after the handler's {@code onOpened}. */
    public final void start() {
        try {
            poller.watch();
            post();
        } catch (IOException e) {
            fail(String.valueOf(e.getMessage()), DisconnectKind.LINK_LOST);
        }
    }

    protected final void flushLater() {
        if (!flushScheduled) {
            flushScheduled = true;
            poller.flushLater(tag);
        }
    }

    final void flush() {
        flushScheduled = false;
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
            reap(sends.completedBy(number));
        } else {
            sends.reapRead();
            if (isOpen()) {
                onSendCompleted(number);
                onSendQueueSpace();
            }
        }
        if (!isOpen()) {
            advanceTeardown();
        }
    }

    /** The connection manager reported a disconnect. Completions that arrived before it are handled first. */
    public final void onLost(String reason, DisconnectKind kind) {
        if (isOpen()) {
            poller.pollUntilEmpty();
        }
        fail(reason, kind);
    }

    /** Disconnects at once, and reports the reason unless the queue was already closing. */
    public final void fail(String reason, DisconnectKind kind) {
        boolean wasOpen = isOpen();
        if (wasOpen || state == State.LINGERING) {
            beginDisconnect();
        }
        if (wasOpen) {
            handler.onDisconnected(reason, kind);
        }
    }

    /** Disconnects because the queue's user asked for it, optionally after sending what is queued. */
    protected final void close(boolean sendQueued) {
        if (!isOpen()) {
            return;
        }
        if (sendQueued && receives.post() == 0 && sends.post() == 0 && !sends.isIdle()) {
            state = State.LINGERING;
            timer.start(LINGER);
        } else {
            beginDisconnect();
        }
    }

    /** Detaches from the poller. The caller then releases the connection. */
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
        // Post receives first. A Send lets the peer send more, and iWARP disconnects if a message finds no receive.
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
            int slotIndex = sends.reap();
            if (slotIndex != SendQueue.NO_SLOT && isOpen()) {
                onSendCompleted(slotIndex);
            }
        }
        onSendQueueSpace();
    }

    private void beginDisconnect() {
        state = State.DISCONNECTING;
        timer.cancel();
        connection.steps.run(connection::disconnect, owner, _ -> {
            state = State.FLUSHING;
            timer.start(FLUSH_TIMEOUT);
            advanceTeardown();
        });
    }

    private void advanceTeardown() {
        if (state == State.LINGERING && sends.isIdle()) {
            beginDisconnect();
        } else if (state == State.FLUSHING && sends.isIdle() && receives.isIdle()) {
            state = State.ENDING;
            timer.cancel();
            owner.execute(this::drained);
        }
    }

    private void onTimer() {
        if (state == State.LINGERING) {
            beginDisconnect();
            return;
        }
        state = State.ENDING;
        connection.steps.run(connection::destroyQueuePair, owner, failure -> {
            if (failure == null) {
                poller.pollUntilEmpty(); // Its entries in the completion queue are about to be reused.
                drained();
            } else {
                LOG.log(Level.ERROR, failure.getMessage());
            }
        });
    }

    private void drained() {
        state = State.DRAINED;
        handler.onDrained();
    }
}
