package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.TeardownHandler;
import io.nvmf4j.rdma.diagnosis.DeviceErrors;
import io.nvmf4j.rdma.queue.DeviceCommands.Priority;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What the host's and the target's queues have in common: posting work requests, handling completions, and teardown.
 * The queue's reactor creates and owns it.
 *
 * <p>A queue is drained when its queue pair is in the error state and every work request has completed. But software
 * devices never flush a request that was posted just after the error, and a removed device flushes nothing. So after a
 * timeout the queue pair is destroyed instead, which also ends DMA. If even that fails, the queue never reports that it
 * has drained.
 *
 * <p>With a shared receive queue, the drain also waits for the event LAST_WQE_REACHED, and then empties the completion
 * queue. Most devices drop a destroyed queue pair's completions, and with them the shared buffers that they name.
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
    private final int queuePairNumber;
    private final boolean sharesReceives;
    private boolean lastWqeReached;
    private State state = State.OPEN;
    private boolean flushScheduled;

    /** Whether the device has refused a request. A later one must not be posted, such as a Send without its WRITE. */
    private boolean refused;

    /** Whether the poller counts this queue as ending. */
    private boolean ending;

    /** What to report when a request is flushed. A flush has no cause of its own, but an event may have given one. */
    private String flushReason = DeviceErrors.CLOSED;

    private DisconnectKind flushKind;

    protected RdmaQueue(CmConnection connection, QueuePairResources resources, Reactor owner, TeardownHandler handler) {
        this.connection = connection;
        // On iWARP an ordinary disconnect flushes the queue pair, often before its event has been read.
        this.flushKind = connection.isIwarp() ? DisconnectKind.CLOSED_BY_PEER : DisconnectKind.LINK_LOST;
        this.owner = owner;
        this.handler = handler;
        this.poller = resources.poller();
        this.tag = poller.attach(this);
        this.sends = new SendQueue(resources, tag);
        this.receives = new ReceiveQueue(resources, tag);
        this.timer = owner.timer(this::onTimer);
        this.queuePairNumber = resources.queuePair().number();
        this.sharesReceives = resources.layout().sharedReceives() > 0;
    }

    /** A capsule arrived in this buffer. The buffer is not reused until it is added to {@link #receives} again. */
    protected abstract void onReceived(int buffer, int lengthBytes);

    /** The Send or the RDMA READ for this slot has completed successfully. */
    protected abstract void onSendCompleted(int slotIndex);

    /** Called after each send completion, because the send queue has free entries again. */
    protected void onSendQueueSpace() {}

    /** A request of the shared receive queue has completed. If it failed, the queue is no longer open. */
    protected void onSharedReceive(long id, int lengthBytes) {}

    /** Called before requests are posted, and after {@link #flushLater} even if the queue is no longer open. */
    protected void beforePost() {}

    /** Has the queue and its poller add to these counters. */
    protected final void countIn(RdmaCounters counters) {
        poller.counters = counters;
    }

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
        connection.attach(this);
        if (poller.isBroken()) {
            fail("the completion queue of " + connection.name() + " has failed", DisconnectKind.LINK_LOST);
        }
    }

    /**
     * Runs the action, which lets the peer send, once the queue can receive. An earlier queue pair may have had the same
     * number, so its completions from a shared receive queue are handled first. Call it after {@link #start}.
     */
    public final void whenReadyToReceive(Runnable action) {
        if (!sharesReceives) {
            action.run();
            return;
        }
        poller.afterEmptying(() -> {
            if (isOpen()) {
                poller.byNumber.add(queuePairNumber, this);
                action.run();
            }
        });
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

    /** A request has failed or was flushed. {@link #onCompletion} follows. */
    final void onFailed(long id, int status, int vendorError) {
        if (status != WorkRequests.FLUSHED) {
            poller.counters.add(RdmaCounters.Counter.ERRORS, 1);
        }
        if (!canFail()) {
            return;
        }
        if (status == WorkRequests.FLUSHED) {
            fail(flushReason, flushKind);
            return;
        }
        int kind = WorkRequestIds.kind(id);
        String request = switch (kind) {
            case WorkRequestIds.SEND -> "a Send";
            case WorkRequestIds.WRITE -> "an RDMA WRITE";
            case WorkRequestIds.READ -> "an RDMA READ";
            default -> "a receive";
        };
        boolean receive = kind == WorkRequestIds.RECEIVE || kind == WorkRequestIds.SHARED_RECEIVE;
        boolean peersFault = status == (receive ? WorkRequests.TOO_LONG : WorkRequests.REMOTE_ACCESS);
        fail(
                DeviceErrors.failedRequest(status, vendorError, request, connection.name()),
                peersFault ? DisconnectKind.ERROR : DisconnectKind.LINK_LOST);
    }

    final void onCompletionQueueBroken(String call) {
        if (canFail()) {
            fail(
                    "the completion queue of " + connection.name() + " has failed (" + call + ")",
                    DisconnectKind.LINK_LOST);
        }
    }

    final void onCompletion(long id, int lengthBytes) {
        int kind = WorkRequestIds.kind(id);
        int number = WorkRequestIds.number(id);
        if (kind == WorkRequestIds.SHARED_RECEIVE) {
            onSharedReceive(id, lengthBytes);
        } else if (kind == WorkRequestIds.RECEIVE) {
            receives.onCompleted();
            if (isOpen()) {
                onReceived(number, lengthBytes);
            }
        } else if (kind != WorkRequestIds.READ) {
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

    /** The queue pair is in the error state, and takes no more shared receives. If it is idle, nothing else says so. */
    final void onLastWqeReached() {
        lastWqeReached = true;
        pollAndFail(flushReason, flushKind);
        advanceTeardown();
    }

    /** An event has ended the connection. Completions that arrived before it are handled first. */
    public final void onLost(String reason, DisconnectKind kind) {
        flushReason = reason;
        flushKind = kind;
        pollAndFail(reason, kind);
    }

    /** Disconnects at once, and reports the reason unless the queue was already closing. */
    public final void fail(String reason, DisconnectKind kind) {
        boolean wasOpen = isOpen();
        if (canFail()) {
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
        if (sendQueued && post() && !sends.isIdle()) {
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
        poller.byNumber.remove(queuePairNumber, this);
        poller.detach(tag);
    }

    private boolean canFail() {
        return state == State.OPEN || state == State.LINGERING;
    }

    /** Returns whether everything was posted. */
    private boolean post() {
        beforePost();
        if (!isOpen() || refused) {
            return false;
        }
        // Post receives first. A Send lets the peer send more, and iWARP disconnects if a message finds no receive.
        int error = receives.post(poller.counters);
        if (error != 0) {
            onRefused(error, "a receive");
        } else if ((error = sends.post()) != 0) {
            onRefused(error, "a Send or a transfer");
        }
        return error == 0;
    }

    /** Some devices refuse requests after an ordinary disconnect, so a reason in the completion queue is preferred. */
    private void onRefused(int error, String request) {
        refused = true;
        String reason = DeviceErrors.refusedRequest(error, request, connection.name());
        owner.execute(() -> pollAndFail(reason, DisconnectKind.LINK_LOST)); // The caller may be inside a poll.
    }

    private void pollAndFail(String reason, DisconnectKind kind) {
        if (isOpen()) {
            setEnding(true);
            poller.pollUntilEmpty();
        }
        fail(reason, kind);
    }

    private void setEnding(boolean now) {
        if (ending != now) {
            ending = now;
            poller.addEnding(now ? 1 : -1);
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
        setEnding(true);
        connection.cut(owner, _ -> {
            state = State.FLUSHING;
            timer.start(FLUSH_TIMEOUT);
            advanceTeardown();
        });
    }

    private void advanceTeardown() {
        if (state == State.LINGERING && sends.isIdle()) {
            beginDisconnect();
        } else if (state == State.FLUSHING && sends.isIdle() && (sharesReceives ? lastWqeReached : receives.isIdle())) {
            state = State.ENDING;
            timer.cancel();
            owner.execute(sharesReceives ? () -> poller.afterEmptying(this::drained) : this::drained);
        }
    }

    private void onTimer() {
        if (state == State.LINGERING) {
            beginDisconnect();
        } else {
            // A reactor that was held up has not read the flush yet, and a destroy could drop shared receives with it.
            poller.afterEmptying(this::destroyUnlessFlushed);
        }
    }

    private void destroyUnlessFlushed() {
        if (state != State.FLUSHING) {
            return;
        }
        state = State.ENDING;
        poller.whenSafeToDestroy(() -> connection.steps.run(
                Priority.DESTROY,
                connection::destroyQueuePair,
                owner,
                failure -> poller.onDestroyed(() -> onDestroyed(failure))));
    }

    private void onDestroyed(@Nullable IOException failure) {
        if (failure == null) {
            drained();
        } else {
            setEnding(false);
            LOG.log(Level.ERROR, failure.getMessage());
        }
    }

    private void drained() {
        state = State.DRAINED;
        setEnding(false);
        handler.onDrained();
    }
}
