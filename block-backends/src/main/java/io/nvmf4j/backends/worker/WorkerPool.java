package io.nvmf4j.backends.worker;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Handoff;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A bounded set of threads that run one backend's blocking work for any reactor. They start on demand and end when
 * idle, so there is nothing to close. A reactor submits without a lock or an allocation, which no executor of the JDK
 * allows.
 */
public final class WorkerPool {
    public static final int MAX_THREADS = 16;

    private static final Duration IDLE_TIME = Duration.ofSeconds(5);

    /** Runs requests for one thread, and owns any buffers that this needs. */
    @FunctionalInterface
    public interface Runner {
        /** Returns 0 or a positive errno. An exception fails only this request. */
        int run(BackendRequest request) throws Exception;
    }

    private final String name;
    private final int allThreadBits;
    private final long idleNanos;
    private final QuietLog failures;
    private final Supplier<Runner> runners;
    private final Handoff<BackendRequest> queue = new Handoff<>();
    private final AtomicInteger queued = new AtomicInteger();
    private final AtomicReferenceArray<Thread> threads = new AtomicReferenceArray<>(MAX_THREADS);

    /** A bit for each thread that exists. */
    private final AtomicInteger alive = new AtomicInteger();

    /** A bit for each idle thread. Whoever clears a bit has claimed that thread, and must wake it. */
    private final AtomicInteger idle = new AtomicInteger();

    public WorkerPool(String name, int maxThreads, QuietLog failures, Supplier<Runner> runners) {
        this(name, maxThreads, IDLE_TIME, failures, runners);
    }

    WorkerPool(String name, int maxThreads, Duration idleTime, QuietLog failures, Supplier<Runner> runners) {
        this.name = name;
        this.allThreadBits = (1 << maxThreads) - 1;
        this.idleNanos = idleTime.toNanos();
        this.failures = failures;
        this.runners = runners;
    }

    void submit(BackendRequest request) {
        queue.offer(request);
        queued.incrementAndGet();
        wakeOne();
    }

    int threadCount() {
        return Integer.bitCount(alive.get());
    }

    /** Wakes or starts a thread. If all are busy, the first to finish polls the queue anyway. */
    private void wakeOne() {
        for (int waiting; (waiting = idle.get()) != 0; ) {
            int index = Integer.numberOfTrailingZeros(waiting);
            if (claim(1 << index)) {
                LockSupport.unpark(threads.get(index));
                return;
            }
        }
        for (int running; (running = alive.get()) != allThreadBits; ) {
            int index = Integer.numberOfTrailingZeros(~running);
            if (alive.compareAndSet(running, running | 1 << index)) {
                start(index);
                return;
            }
        }
    }

    private void start(int index) {
        try {
            Runner runner = runners.get();
            Thread thread = Thread.ofPlatform()
                    .name(name + "-" + index)
                    .daemon()
                    .unstarted(CpuAffinity.unconfined(() -> work(1 << index, runner)));
            threads.set(index, thread);
            thread.start();
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            if (alive.addAndGet(-(1 << index)) == 0) {
                for (BackendRequest request; (request = take()) != null; ) {
                    returnToReactor(request, Errno.ENOMEM);
                }
            }
            reportFailedStart(e);
        }
    }

    /** Never throws, because submit must not throw once it has queued the request. */
    private void reportFailedStart(Throwable cause) {
        try {
            failures.problem("starting a worker thread", cause);
        } catch (RuntimeException | VirtualMachineError | LinkageError _) {
            // The heap is too full for the log as well.
        }
    }

    private void work(int bit, Runner runner) {
        try {
            for (BackendRequest request; (request = next(bit)) != null; ) {
                int errno = Errno.EIO;
                try {
                    errno = runner.run(request);
                } catch (Throwable e) {
                    failures.problem(request.operation.name(), e);
                } finally {
                    returnToReactor(request, errno);
                }
            }
        } finally {
            alive.addAndGet(-bit);
            if (queued.get() > 0) { // The submitter may have counted on this thread.
                wakeOne();
            }
        }
    }

    /** The next request, or null after the idle time. */
    private @Nullable BackendRequest next(int bit) {
        for (boolean woken = false; ; woken = true) {
            Thread.interrupted(); // A leftover interrupt would end every park, and disturb the next request.
            BackendRequest request = take();
            if (request != null) {
                // The wake-up may have been for another request, and this one may hang.
                if (woken && queued.get() > 0) {
                    wakeOne();
                }
                return request;
            }
            idle.addAndGet(bit);
            if (queued.get() > 0) {
                claim(bit);
                continue;
            }
            long deadlineNanos = System.nanoTime() + idleNanos;
            while ((idle.get() & bit) != 0) {
                long leftNanos = deadlineNanos - System.nanoTime();
                if (leftNanos <= 0 && claim(bit)) {
                    return null;
                }
                LockSupport.parkNanos(leftNanos);
                Thread.interrupted();
            }
        }
    }

    private boolean claim(int bit) {
        for (int waiting; ((waiting = idle.get()) & bit) != 0; ) {
            if (idle.compareAndSet(waiting, waiting & ~bit)) {
                return true;
            }
        }
        return false;
    }

    private @Nullable BackendRequest take() {
        BackendRequest request;
        synchronized (queue) { // A Handoff allows one consumer at a time.
            request = queue.poll();
        }
        if (request != null) {
            queued.decrementAndGet();
        }
        return request;
    }

    private static void returnToReactor(BackendRequest request, int errno) {
        ((WorkerChannel) Objects.requireNonNull(request.origin)).returnToReactor(request, errno);
    }
}
