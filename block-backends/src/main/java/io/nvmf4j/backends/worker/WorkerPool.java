package io.nvmf4j.backends.worker;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.log.QuietLog;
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
 * idle, so there is nothing to close. A reactor hands work over without a lock or an allocation, which no executor of
 * the JDK allows.
 */
public final class WorkerPool {
    public static final int MAX_THREADS = 16;

    private static final Duration IDLE_TIME = Duration.ofSeconds(5);

    /** One thread's way to run requests, with whatever buffers it needs. */
    @FunctionalInterface
    public interface Runner {
        /** Returns 0 or a positive error number. Whatever it throws fails this request alone. */
        int run(BackendRequest request) throws Exception;
    }

    private final String name;
    private final int allBits;
    private final long idleNanos;
    private final QuietLog failures;
    private final Supplier<Runner> jobs;
    private final Handoff<BackendRequest> queue = new Handoff<>();
    private final AtomicInteger queued = new AtomicInteger();
    private final AtomicReferenceArray<Thread> threads = new AtomicReferenceArray<>(MAX_THREADS);

    /** A bit for each thread that exists. */
    private final AtomicInteger alive = new AtomicInteger();

    /** A bit for each thread that waits. Whoever clears a bit has claimed that thread. */
    private final AtomicInteger idle = new AtomicInteger();

    public WorkerPool(String name, int maxThreads, QuietLog failures, Supplier<Runner> jobs) {
        this(name, maxThreads, IDLE_TIME, failures, jobs);
    }

    WorkerPool(String name, int maxThreads, Duration idleTime, QuietLog failures, Supplier<Runner> jobs) {
        this.name = name;
        this.allBits = (1 << maxThreads) - 1;
        this.idleNanos = idleTime.toNanos();
        this.failures = failures;
        this.jobs = jobs;
    }

    void submit(BackendRequest request) {
        queue.offer(request);
        queued.incrementAndGet();
        summon();
    }

    int threadCount() {
        return Integer.bitCount(alive.get());
    }

    /** Wakes or starts a thread. If all are busy, the first to finish looks at the queue anyway. */
    private void summon() {
        for (int waiting; (waiting = idle.get()) != 0; ) {
            int index = Integer.numberOfTrailingZeros(waiting);
            if (claim(1 << index)) {
                LockSupport.unpark(threads.get(index));
                return;
            }
        }
        for (int running; (running = alive.get()) != allBits; ) {
            int index = Integer.numberOfTrailingZeros(~running);
            if (alive.compareAndSet(running, running | 1 << index)) {
                start(index);
                return;
            }
        }
    }

    private void start(int index) {
        try {
            Runner job = jobs.get();
            Thread thread =
                    Thread.ofPlatform().name(name + "-" + index).daemon().unstarted(() -> work(1 << index, job));
            threads.set(index, thread);
            thread.start();
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            if (alive.addAndGet(-(1 << index)) == 0) {
                for (BackendRequest request; (request = take()) != null; ) {
                    giveBack(request, Errno.ENOMEM);
                }
            }
            reportFailedStart(e);
        }
    }

    /** A submit must not throw once it has taken the request. */
    private void reportFailedStart(Throwable cause) {
        try {
            failures.problem("starting a worker thread", cause);
        } catch (RuntimeException | VirtualMachineError | LinkageError _) {
            // The heap is too full for the log as well.
        }
    }

    private void work(int bit, Runner job) {
        try {
            for (BackendRequest request; (request = next(bit)) != null; ) {
                int errno = Errno.EIO;
                try {
                    errno = job.run(request);
                } catch (Throwable e) {
                    failures.problem(request.operation.name(), e);
                } finally {
                    giveBack(request, errno);
                }
            }
        } finally {
            alive.addAndGet(-bit);
            if (queued.get() > 0) { // Its sender may have counted on this thread.
                summon();
            }
        }
    }

    /** The next request, or null after the idle time. */
    private @Nullable BackendRequest next(int bit) {
        for (boolean summoned = false; ; summoned = true) {
            Thread.interrupted(); // One that a job left behind would end every park, and hit the next job.
            BackendRequest request = take();
            if (request != null) {
                if (summoned && queued.get() > 0) { // The call may have been for another, and this one may hang.
                    summon();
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
        synchronized (queue) { // A hand-off has one consumer at a time.
            request = queue.poll();
        }
        if (request != null) {
            queued.decrementAndGet();
        }
        return request;
    }

    private static void giveBack(BackendRequest request, int errno) {
        request.channelState = errno;
        ((WorkerChannel) Objects.requireNonNull(request.origin)).giveBack(request);
    }
}
