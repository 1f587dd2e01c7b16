package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.controller.UnflushedWriteTracker;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.nvm.Copy;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * One device's data path on one reactor. It has a queue pair on each path, chooses one for each command, and keeps a
 * wait queue for the requests that find no room. The thread that runs the reactor owns it. Other threads call only the
 * methods that say so.
 */
public final class IoChannel {

    /** What all channels of a device share. {@code zeroes} is written where a target has no Write Zeroes command. */
    public record Common(Reactor control, Options options, UnflushedWriteTracker unflushedWrites, Region zeroes) {}

    /** Runs the requests for which a channel has no queue pair, on another channel that has one on every controller. */
    public interface Fallback {
        /**
         * Runs the whole request again, and posts its end to {@code owner}. That is safe only while none of the
         * request's commands is outstanding or in doubt.
         */
        void takeOver(IoRequest request, IoChannel owner);

        /** As {@link IoChannel#onInterrupted}. */
        void onInterrupted();
    }

    /** Commands record a watchdog tick instead of a time, so one times out after 1 to 1.25 command timeouts. */
    private static final int TICKS_PER_TIMEOUT = 4;

    private static final IoQueuePair[] NO_QUEUE_PAIRS = {};

    final Reactor reactor;
    final Reactor control;
    final UnflushedWriteTracker unflushedWrites;
    final RetryHandler retries;
    final ExceptionRecovery exceptions;
    final int entries;
    final List<IoQueuePair> queuePairs = new ArrayList<>();

    /** Holds a small payload for each slot on each path: a discard's or a copy's range, or reservation keys. */
    public final Region payloads;

    final Region zeroes;
    int tick;

    private final Executor mailbox;
    private final PathPolicy policy;
    private final Duration commandTimeout;
    private final long tickNanos;
    private final long maxNoQueueTicks;
    private final Timer watchdog;

    /** Set by the control reactor. While it differs from {@link #paths}, a call of {@link #usePaths} is on its way. */
    volatile PathTable publishedPaths = PathTable.NONE;

    private PathTable paths = PathTable.NONE;
    private IoQueuePair[] usable = NO_QUEUE_PAIRS;
    private int turn;

    @Nullable
    Extent firstWaiting;

    private @Nullable Extent lastWaiting;
    private int pending;
    private long noQueueTicks;

    /** Null for the first shared channel. */
    private final @Nullable Fallback fallback;

    /** The channel's index among the shared channels, or 0 for a polled one. */
    private final int rank;

    /** For a polled channel: the controllers on which it has tried and failed to connect a queue pair. */
    private final Set<Association> unconnected = new HashSet<>();

    /**
     * Makes a channel without queue pairs. Its {@link QueuePairConnector} connects them.
     *
     * @param mailbox runs a task on the reactor, and makes sure that some thread runs the reactor
     */
    public IoChannel(
            Common common,
            Reactor reactor,
            Executor mailbox,
            int entries,
            Region payloads,
            int rank,
            @Nullable Fallback fallback) {
        Options options = common.options();
        this.reactor = reactor;
        this.control = common.control();
        this.unflushedWrites = common.unflushedWrites();
        this.zeroes = common.zeroes();
        this.mailbox = mailbox;
        this.entries = entries;
        this.payloads = payloads;
        this.rank = rank;
        this.fallback = fallback;
        this.policy = options.pathPolicy();
        this.commandTimeout = options.commandTimeout();
        this.tickNanos = commandTimeout.toNanos() / TICKS_PER_TIMEOUT;
        long pathTimeoutNanos = Math.min(
                options.fastIoFailTimeout().toNanos(),
                options.controllerLossTimeout().toNanos());
        this.maxNoQueueTicks = Math.max(pathTimeoutNanos / tickNanos, TICKS_PER_TIMEOUT);
        this.watchdog = reactor.timer(this::onTick);
        this.retries = new RetryHandler(this);
        this.exceptions = new ExceptionRecovery(this);
    }

    /** The size of {@link #payloads} for this many paths and entries. A Copy range is the largest payload. */
    public static long payloadBytes(int pathCount, int entries) {
        return (long) pathCount * entries * Copy.RANGE_BYTES;
    }

    /** From the control reactor: the paths have changed. Until it has the new table, the channel fails nothing fast. */
    public void expectPaths(PathTable table) {
        publishedPaths = table;
    }

    /** From the control reactor: hands over the table that {@link #expectPaths} announced. */
    public void sendPaths(PathTable table) {
        post(() -> usePaths(table));
    }

    /** From any thread: runs a task on the channel's thread. */
    public void post(Runnable task) {
        mailbox.execute(() -> {
            try {
                task.run();
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                exceptions.onException(e);
            }
        });
    }

    /** Until the channel has a queue pair on this controller, requests go to the fallback instead of waiting. */
    void onConnectFailed(Association association) {
        if (!association.isLost() && unconnected.add(association)) {
            failIfNoPath();
        }
    }

    void onConnected(Association association) {
        unconnected.remove(association);
        reroute();
    }

    /** From any thread: a caller was interrupted, so its request must fail if it is waiting for a path. */
    public void onInterrupted() {
        post(this::failIfNoPath);
        if (fallback != null) {
            fallback.onInterrupted();
        }
    }

    /** How many requests were submitted and have not finished. */
    public int pending() {
        return pending;
    }

    /** Begins a request. It never throws: every failure ends in {@link IoRequest#finished}. */
    public void submit(IoRequest request) {
        try {
            begin(request);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            exceptions.failCurrent(request, Outcome.INTERNAL_ERROR, e);
        }
    }

    private void begin(IoRequest request) {
        request.mayHaveWritten = false;
        request.firstFusedStatus = IoRequest.PENDING;
        request.nextBytes = 0;
        request.endBytes = request.lengthBytes;
        request.outcome = Outcome.OK;
        request.parts = 1;
        pending++;
        if (!watchdog.isRunning()) {
            watchdog.start(tickNanos);
        }
        if (request.lengthBytes == 0 && request.type.hasRange()) {
            endPart(request);
            return;
        }
        if (firstWaiting == null && advance(request, request)) {
            endPart(request);
        } else {
            putLast(request);
            if (usable.length == 0 && (mustNotWait() || request.isInterrupted())) {
                failIfNoPath();
            }
        }
    }

    /** Sends as much of the wait queue as there is room for. */
    void dispatch() {
        for (Extent extent; (extent = firstWaiting) != null && advance(extent, extent.request()); ) {
            takeFirst(extent);
            endPart(extent.request());
        }
    }

    void endPart(IoRequest request) {
        if (--request.parts == 0 && (request.outcome != Outcome.NO_PATH || !passToFallback(request))) {
            finish(request);
        }
    }

    private boolean passToFallback(IoRequest request) {
        if (fallback == null || (paths == publishedPaths && paths.failsFast() && !paths.hasUsable())) {
            return false;
        }
        try {
            fallback.takeOver(request, this);
            return true;
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            exceptions.onException(e);
            request.outcome = Outcome.INTERNAL_ERROR;
            return false;
        }
    }

    /** Reports the end of a request that has no part left. */
    public void finish(IoRequest request) {
        if (request.outcome != Outcome.OK && request.mayHaveWritten) {
            request.outcome |= Outcome.MAY_HAVE_WRITTEN;
        }
        try {
            request.finished();
            pending--;
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            exceptions.reportLater(request, e);
        }
    }

    /** Puts a retry at the head of the wait queue. It must already be counted among its request's parts. */
    void putFirst(Extent extent) {
        extent.nextWaiting = firstWaiting;
        firstWaiting = extent;
        if (lastWaiting == null) {
            lastWaiting = extent;
        }
    }

    void remove(IoQueuePair queuePair) {
        queuePairs.remove(queuePair);
        reroute();
    }

    void usePaths(PathTable published) {
        paths = published;
        unconnected.removeIf(Association::isLost);
        for (IoQueuePair queuePair : queuePairs) {
            queuePair.hasPathError = false;
            if (queuePair.association.isLost()) {
                queuePair.close(new IOException("the controller was lost"));
            }
        }
        reroute();
    }

    /** After any change: chooses the queue pairs to use, and then sends or fails what is waiting. */
    void reroute() {
        try {
            IoQueuePair[] optimized = usableAmong(paths.optimized());
            usable = optimized.length > 0 ? optimized : usableAmong(paths.nonOptimized());
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            usable = NO_QUEUE_PAIRS;
            exceptions.onException(e);
            return;
        }
        retries.releaseFenced();
        dispatch();
        failIfNoPath();
    }

    /** If no queue pair is usable, fails the requests that may not wait for one. */
    void failIfNoPath() {
        if (usable.length == 0) {
            failWaiting(mustNotWait());
        }
    }

    /** A flush waits for a queue pair as long as it would for a path, unless the fallback can take it over. */
    boolean mayAwaitQueuePair(IoRequest flush) {
        return fallback == null
                && !paths.failsFast()
                && !flush.isInterrupted()
                && flush.waitedNanos / tickNanos <= maxNoQueueTicks;
    }

    /**
     * Whether waiting for a queue pair is pointless: the paths fail fast, a controller grants too few queues for this
     * channel to get one, or this channel's connect has failed.
     */
    private boolean mustNotWait() {
        return paths == publishedPaths && (paths.failsFast() || paths.fewestQueues() <= rank || !unconnected.isEmpty());
    }

    /** Cancels the channel's timers, since the reactor may go on running other channels. */
    void stop() {
        watchdog.cancel();
        exceptions.stop();
    }

    /** Sends the extent's commands until all are sent or the request has failed. Returns false if room runs out. */
    private boolean advance(Extent extent, IoRequest request) {
        while (request.outcome == Outcome.OK) {
            IoQueuePair queuePair = pick();
            if (queuePair == null || !queuePair.send(extent, request)) {
                return false;
            }
            if (extent.nextBytes == extent.endBytes) {
                break;
            }
        }
        return true;
    }

    private @Nullable IoQueuePair pick() {
        IoQueuePair[] candidates = usable;
        if (candidates.length == 0) {
            return null;
        } else if (candidates.length == 1 || policy == PathPolicy.FAILOVER) {
            return candidates[0].hasRoom() ? candidates[0] : null;
        }
        IoQueuePair best = null;
        turn = (turn + 1) % candidates.length;
        for (int i = 0; i < candidates.length; i++) {
            IoQueuePair queuePair = candidates[(turn + i) % candidates.length];
            boolean better = best == null
                    || (policy == PathPolicy.LEAST_QUEUE_DEPTH && queuePair.outstanding() < best.outstanding());
            if (queuePair.hasRoom() && better) {
                best = queuePair;
            }
        }
        return best;
    }

    private IoQueuePair[] usableAmong(List<Association> associations) {
        return associations.stream()
                .flatMap(association -> queuePairs.stream().filter(queuePair -> queuePair.association == association))
                .filter(queuePair -> queuePair.isReady() && !queuePair.hasPathError)
                .toArray(IoQueuePair[]::new);
    }

    private void putLast(Extent extent) {
        extent.nextWaiting = null;
        if (lastWaiting == null) {
            firstWaiting = extent;
        } else {
            lastWaiting.nextWaiting = extent;
        }
        lastWaiting = extent;
    }

    private void takeFirst(Extent extent) {
        firstWaiting = extent.nextWaiting;
        extent.nextWaiting = null;
        if (firstWaiting == null) {
            lastWaiting = null;
        }
    }

    /** Fails the whole wait queue, or only the requests that were interrupted or have already failed. */
    private void failWaiting(boolean whole) {
        Extent extent = firstWaiting;
        firstWaiting = lastWaiting = null;
        while (extent != null) {
            Extent next = extent.nextWaiting;
            IoRequest request = extent.request();
            if (whole || request.isInterrupted() || request.outcome != Outcome.OK) {
                request.fail(whole ? Outcome.NO_PATH : Outcome.INTERRUPTED);
                endPart(request);
            } else {
                putLast(extent);
            }
            extent = next;
        }
    }

    private void onTick() {
        tick++;
        if (pending > 0) {
            watchdog.start(tickNanos);
        }
        exceptions.run();
        for (int i = 0; i < queuePairs.size(); i++) {
            IoQueuePair queuePair = queuePairs.get(i);
            if (queuePair.isReady() && queuePair.hasCommandOlderThan(TICKS_PER_TIMEOUT)) {
                queuePair.association.fence.commandTimedOut = true;
                queuePair.fail("a command on I/O queue " + queuePair.queueId + " got no answer within "
                        + Text.duration(commandTimeout));
            }
        }
        // The device may have a path, and so no timer running, while this channel gets no queue pair there. It then
        // waits as long as it would for a path, since the cause may be an outage that keep-alive has yet to detect.
        noQueueTicks = firstWaiting != null && usable.length == 0 && paths.hasUsable() ? noQueueTicks + 1 : 0;
        if (noQueueTicks > maxNoQueueTicks) {
            failWaiting(true);
        }
    }
}
