package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.core.reactor.Spinner;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.HostSlot;
import io.nvmf4j.initiator.internal.io.IoChannel;
import io.nvmf4j.initiator.internal.io.QueuePairConnector;
import io.nvmf4j.initiator.internal.multipath.MultipathNamespace;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A polled queue on a target. It is an I/O channel on a reactor of its own, which the user's thread runs. While the
 * channel connects, drains or closes, the control reactor runs it too, so that none of this waits for the user.
 */
public final class RemoteQueue extends PolledQueue {
    private static final System.Logger LOG = System.getLogger(RemoteQueue.class.getName());
    private static final Duration ASSIST_PERIOD = Duration.ofMillis(1);
    private static final int MAX_ASSIST_TURNS = 64;

    /** Enough to pipeline a large transfer even at depth 1. */
    private static final int MIN_ENTRIES = 16;

    /** A thread in epoll does not see an interrupt, so it wakes this often to check. */
    private static final long MAX_SLEEP_NANOS = 50_000_000;

    /** Completes on the control reactor when the queue is gone. */
    final CompletableFuture<Void> ended = new CompletableFuture<>();

    private final MultipathNamespace multipath;
    private final Reactor reactor;
    private final Reactor control;
    private final IoChannel channel;
    private final QueuePairConnector connector;
    private final Timer assistTimer;
    private final Spinner spinner = new Spinner(Libc::schedYield);
    private final LongUnaryOperator beforeSleep = this::beforeSleep;
    private final Runnable watchForSleeper = this::watchForSleeper;
    private final Runnable assistSoon = this::assistSoon;
    private volatile @Nullable Thread sleeper;

    // Only the control reactor uses these.
    private Selector.@Nullable Watch watch;
    private boolean disconnecting;
    private boolean disconnected;
    private boolean gone;

    private RemoteQueue(
            RemoteDevice device, MultipathNamespace multipath, IoChannel.Fallback fallback, int depth, Region payloads)
            throws IOException {
        super(device, depth);
        IoChannel.Common common = multipath.commonToChannels();
        this.multipath = multipath;
        this.control = multipath.control;
        this.reactor = multipath.platform.newReactor("nvmf4j-queue");
        this.channel = new IoChannel(common, reactor, this::post, entries(depth), payloads, 0, fallback);
        this.connector = new QueuePairConnector(channel);
        this.assistTimer = control.timer(this::assist);
    }

    /** Called on the control reactor. */
    static CompletableFuture<RemoteQueue> open(
            RemoteDevice device, MultipathNamespace multipath, IoChannel.Fallback fallback, int depth)
            throws IOException {
        long payloadBytes = IoChannel.payloadBytes(multipath.addresses.size(), entries(depth));
        return multipath.memory.allocatePayloads(payloadBytes, entries(depth)).thenCompose(payloads -> {
            try {
                RemoteQueue queue = new RemoteQueue(device, multipath, fallback, depth, payloads);
                return Futures.orUndo(multipath.addPolled(queue.connector).thenApply(_ -> queue), queue::closeAsync);
            } catch (IOException e) {
                return multipath.memory.free(payloads).thenCompose(_ -> CompletableFuture.failedFuture(e));
            }
        });
    }

    /** After an interrupt the queue goes on closing, and its buffers stay busy until it has. */
    @Override
    public void close() throws IOException {
        boolean interrupted = Thread.interrupted();
        try {
            closeAsync().get();
        } catch (InterruptedException e) {
            interrupted = true;
            throw new InterruptedIOException("interrupted while waiting for the queue's pending operations");
        } catch (ExecutionException e) {
            throw new IOException("cannot close the queue", e.getCause());
        } finally {
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    public CompletableFuture<Void> closeAsync() {
        if (markClosed()) {
            post(() -> {});
            LockSupport.unpark(sleeper);
        }
        return ended;
    }

    @Override
    void start(ApiRequest request) {
        channel.submit(request);
    }

    @Override
    void send() {
        reactor.flush();
    }

    @Override
    void receive() {
        reactor.turn();
    }

    @Override
    long polledNanos() {
        return reactor.nowNanos();
    }

    @Override
    void idle(boolean first, long nowNanos, long maxNanos) {
        if (first) {
            spinner.onWork();
        }
        if (!spinner.spin(nowNanos)) {
            lock.trySleep(reactor, Math.min(maxNanos, MAX_SLEEP_NANOS), beforeSleep);
        }
    }

    /** Returns how long the thread should wait in epoll. A virtual thread parks here instead. */
    private long beforeSleep(long nanos) {
        if (hasUnseenResults() || isClosed()) {
            return 0;
        } else if (!Thread.currentThread().isVirtual()) {
            return nanos;
        }
        sleeper = Thread.currentThread();
        control.execute(watchForSleeper);
        LockSupport.parkNanos(this, nanos);
        sleeper = null;
        return 0;
    }

    /** A virtual thread must not wait in epoll, so the control reactor waits for one event and then unparks it. */
    private void watchForSleeper() {
        try {
            if (watch != null) {
                watch.interest(true, false);
            } else if (!gone) {
                watch = control.watch(reactor.readinessFd(), (_, _) -> wakeSleeper());
            }
        } catch (IOException e) {
            LOG.log(Level.DEBUG, "cannot watch a queue, so its thread wakes by the clock", e);
        }
    }

    private void wakeSleeper() {
        if (watch != null) {
            watch.interest(false, false);
        }
        LockSupport.unpark(sleeper);
    }

    private void post(Runnable task) {
        reactor.execute(task);
        control.execute(assistSoon);
    }

    private void assistSoon() {
        if (!gone) {
            assistTimer.start(0);
        }
    }

    private void assist() {
        if (!lock.tryLock()) {
            // The user's thread is running the reactor or sleeping in it, but may stop at any time.
            assistTimer.start(ASSIST_PERIOD);
            return;
        }
        if (disconnected) {
            step();
            finish(); // The lock stays taken, so that nobody runs the closed reactor.
            return;
        }
        try {
            if (step() || isClosed() || connector.isChanging()) {
                assistTimer.start(ASSIST_PERIOD);
            }
        } finally {
            lock.unlock();
        }
    }

    /** Runs the queue's reactor on the control reactor's thread. Returns true if it has more to do at once. */
    private boolean step() {
        boolean closed = isClosed();
        if (closed) {
            startAccepted();
        }
        int turns = 0;
        while (turns < MAX_ASSIST_TURNS && reactor.selectNow() + reactor.turn() > 0) {
            turns++;
        }
        if (closed && channel.pending() == 0 && !disconnecting) {
            disconnecting = true;
            markDrained();
            multipath.channels.removePolled(connector);
            Futures.when(connector.close(), _ -> disconnected = true);
        }
        return turns == MAX_ASSIST_TURNS;
    }

    private void finish() {
        gone = true;
        if (watch != null) {
            watch.cancel();
            watch = null;
        }
        reactor.close();
        Futures.when(multipath.memory.free(channel.payloads), _ -> Futures.complete(ended));
    }

    private static int entries(int depth) {
        return Math.clamp(depth + 1L, MIN_ENTRIES, HostSlot.MAX_SLOTS);
    }
}
