package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.reactor.Handoff;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Spinner;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.initiator.internal.multipath.MultipathNamespace;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.Objects;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A reactor that serves the blocking and future APIs of any number of devices. Thread-safe.
 *
 * <p>Its own thread runs it while it has several callers. A lone blocking caller borrows the reactor and runs it
 * itself, which saves two thread switches for each call. Meanwhile the reactor's own thread is parked, and anyone else
 * who brings work wakes it. Whoever runs the reactor holds its {@link ReactorLock}.
 */
final class IoReactor implements Executor {
    /** How long the reactor's thread stays parked for the next lone call. No I/O is pending meanwhile. */
    private static final long STANDBY_NANOS = 10_000_000;

    /** A lone virtual thread never parks, so it yields its carrier thread this often. */
    private static final long FAIR_SHARE_NANOS = 1_000_000;

    private static final int MAX_CALLS_TO_SKIP = 256;

    final Reactor reactor;

    private final boolean lends;
    private final Handoff<HandedOffRequest> submitted = new Handoff<>();
    private final AtomicInteger callers = new AtomicInteger();
    private final ReactorLock lock = new ReactorLock();
    private final AtomicInteger loans = new AtomicInteger();
    private volatile boolean lent;
    private volatile @Nullable Thread thread;

    // Only the lone caller uses these.
    private final Spinner callerSpinner = new Spinner(Libc::schedYield);
    private final LongUnaryOperator beforeCallerSleeps = this::beforeCallerSleeps;
    private @Nullable HandedOffRequest awaited;
    private long yieldedNanos;
    private int skipPenalty;
    private int callsToSkip;

    private IoReactor(Reactor reactor, boolean lends) {
        this.reactor = reactor;
        this.lends = lends;
    }

    static IoReactor start(Platform platform, String name, boolean lends, CpuPlacement placement) throws IOException {
        IoReactor ioReactor =
                new IoReactor(lends ? platform.newReactor(name) : platform.startDataReactor(name, placement), lends);
        ioReactor.execute(() -> ioReactor.reactor.add(Poller.Stage.INTAKE, ioReactor.new Intake()));
        if (lends) {
            platform.blocking().execute(() -> ioReactor.runAt(placement));
        }
        return ioReactor;
    }

    @Override
    public void execute(Runnable task) {
        reactor.execute(task);
        wakeOwnThread();
    }

    void stop() {
        reactor.stop();
        wakeOwnThread();
    }

    /** Begins a request whose caller does not wait here. */
    void submit(HandedOffRequest request) {
        request.countedBy = this;
        callers.incrementAndGet();
        submitted.offer(request);
        wakeOwnThread();
    }

    /** Returns when the request is done. */
    void call(HandedOffRequest request) {
        boolean alone = callers.incrementAndGet() == 1 && lends;
        try {
            submitted.offer(request);
            if (!alone || !runAsCaller(request)) {
                wakeOwnThread();
                request.await();
            }
        } finally {
            if (callers.decrementAndGet() > 0 && alone) {
                wakeOwnThread(); // Another caller may have woken it just before this one borrowed the reactor.
            }
        }
    }

    void leave() {
        callers.decrementAndGet();
    }

    /** Runs the reactor until the request is done. Returns false if that takes long, or other callers arrive. */
    private boolean runAsCaller(HandedOffRequest request) {
        if (callsToSkip > 0) {
            callsToSkip--;
            return false;
        }
        loans.setOpaque(loans.getPlain() + 1);
        if (!lent) {
            lent = true;
            reactor.wake();
        }
        callerSpinner.onWork();
        while (lent) {
            stepAsCaller();
            if (request.isDone()) {
                skipPenalty /= 2;
                return true;
            }
            long nowNanos = reactor.clock().nanoTime();
            if (Math.abs(nowNanos - yieldedNanos) > FAIR_SHARE_NANOS
                    && Thread.currentThread().isVirtual()) {
                yieldedNanos = nowNanos;
                Thread.yield();
            } else if (!callerSpinner.spin(nowNanos) && !sleepAsCaller(request)) {
                // Borrowing the reactor and giving it back costs more than a hand-off, so the next calls hand off.
                callsToSkip = skipPenalty;
                skipPenalty = Math.min(2 * skipPenalty + 1, MAX_CALLS_TO_SKIP);
                break;
            }
        }
        return false;
    }

    private void stepAsCaller() {
        if (lock.tryLock()) {
            try {
                if (takeRequests() > 0) {
                    reactor.flush();
                } else {
                    reactor.turn();
                }
            } finally {
                lock.unlock();
            }
        }
    }

    /**
     * Returns false for a virtual thread, which must not wait in native code. It must not allocate: a full heap would
     * end the call while the target can still reach the request's memory.
     */
    private boolean sleepAsCaller(HandedOffRequest request) {
        awaited = request;
        boolean slept =
                !Thread.currentThread().isVirtual() && lock.trySleep(reactor, STANDBY_NANOS, beforeCallerSleeps);
        awaited = null;
        return slept;
    }

    private long beforeCallerSleeps(long nanos) {
        return lent && !Objects.requireNonNull(awaited).isDone() ? nanos : 0;
    }

    private void wakeOwnThread() {
        if (lent) {
            lent = false;
            LockSupport.unpark(thread);
        }
        reactor.wake();
    }

    private int takeRequests() {
        int count = 0;
        for (HandedOffRequest request; (request = submitted.poll()) != null; count++) {
            Objects.requireNonNull(request.channel).submit(request);
        }
        return count;
    }

    /** The CPUs were checked when they were chosen, but the process may have lost one since. */
    private void runAt(CpuPlacement placement) {
        try (var _ = CpuAffinity.confine(placement)) {
            reactor.setPlacement(placement);
            run();
        } catch (IOException e) {
            MultipathNamespace.LOG.log(Level.WARNING, reactor.name() + " runs on any CPU: " + e.getMessage());
            run();
        }
    }

    private void run() {
        Thread current = Thread.currentThread();
        String pooledName = current.getName();
        current.setName(reactor.name());
        thread = current;
        Spinner spinner = new Spinner();
        LongUnaryOperator unlessLent = nanos -> lent ? 0 : nanos;
        while (!reactor.isStopping()) {
            if (lent) {
                standBy();
            } else if (!turnOrSpin(spinner)) {
                lock.trySleep(reactor, Long.MAX_VALUE, unlessLent);
                spinner.onWork();
            }
        }
        reactor.close();
        current.setName(pooledName);
    }

    /** Returns false when it is time to sleep. */
    private boolean turnOrSpin(Spinner spinner) {
        if (!lock.tryLock()) {
            Thread.yield();
            return true;
        }
        try {
            if (reactor.turn() == 0) {
                return spinner.spin(reactor.nowNanos());
            } else if (callers.get() > 0) {
                spinner.onWork();
            } else {
                spinner.onHandOver(reactor.nowNanos());
                spinner.spin(reactor.nowNanos());
            }
            return true;
        } finally {
            lock.unlock();
        }
    }

    private void standBy() {
        int seen = loans.getOpaque();
        LockSupport.parkNanos(this, STANDBY_NANOS);
        if (loans.getOpaque() == seen) {
            lent = false;
            reactor.wake(); // A slow call's thread may be asleep in the reactor.
        }
    }

    private final class Intake implements Poller {
        @Override
        public int poll() {
            return takeRequests();
        }

        /** There is nothing to fail, since a channel itself fails a request that it cannot begin. */
        @Override
        public void fail(RuntimeException cause) {}
    }
}
