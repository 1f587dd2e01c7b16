package io.nvmf4j.core.machine;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Architecture;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;

/**
 * Keeps threads on the CPUs of their {@link CpuPlacement}. Thread-safe.
 *
 * <p>On Linux a new thread inherits the CPUs of the thread that starts it. Our own threads give them up at once, through
 * {@link #unconfined}. But merely waking a virtual thread can start a carrier thread, and the JDK has no hook for that. So
 * while a thread is pinned, a monitor looks for new threads that have only its CPU, and gives them those of the process.
 */
public final class CpuAffinity {
    private static final int THIS_THREAD = 0;
    private static final long MONITOR_PERIOD_NANOS = 500_000_000;
    private static final Set<Thread> CONFINED = ConcurrentHashMap.newKeySet();

    /** The CPU of each pinned thread, by the kernel's thread id. It is also the lock for the fields below. */
    private static final Map<Integer, CpuList> PINNED = new HashMap<>();

    /** The CPUs to which a thread has been pinned since the monitor last looked. */
    private static final Set<CpuList> TAKEN = new HashSet<>();

    private static boolean monitoring;

    private CpuAffinity() {}

    /** Gives the calling thread, which must be the one that was confined, the CPUs of the process again. */
    public interface Confinement extends AutoCloseable {
        @Override
        void close();
    }

    /** The CPUs of the process's first thread, as {@code taskset -p} shows them. Empty if the kernel does not tell. */
    public static CpuList ofProcess() {
        return of(Libc.call("getpid"));
    }

    public static CpuList ofThisThread() {
        return of(THIS_THREAD);
    }

    /**
     * Confines the calling platform thread.
     *
     * @throws IOException if the kernel refuses a pinned placement. Any other is only a preference.
     */
    public static Confinement confine(CpuPlacement placement) throws IOException {
        if (placement.cpus().isEmpty()) {
            return () -> {};
        }
        sizeJdkPools();
        int id = (int) Libc.callLong("syscall", Architecture.select(186, 178)); // gettid, which old C libraries lack
        synchronized (PINNED) {
            if (placement.pinned() && !monitoring) {
                Set<Integer> existing = threadIds();
                Thread.ofPlatform().name("nvmf4j-affinity").daemon().start(unconfined(() -> monitor(existing)));
                monitoring = true;
            }
            int result = set(THIS_THREAD, placement.cpus());
            if (placement.pinned()) {
                if (result < 0) {
                    throw new IOException("cannot pin a thread to CPU " + placement.cpus() + ": "
                            + Errno.describe(-result) + ". Check that the CPU is online and in the process's cpuset,"
                            + " and that the seccomp filter allows sched_setaffinity");
                }
                PINNED.put(id, placement.cpus());
                TAKEN.add(placement.cpus());
            }
        }
        CONFINED.add(Thread.currentThread());
        return () -> release(id);
    }

    /** Wraps the task of a platform thread that the caller is about to start, so that it does not share the caller's CPUs. */
    public static Runnable unconfined(Runnable task) {
        if (!CONFINED.contains(Thread.currentThread())) {
            return task;
        }
        return () -> {
            set(THIS_THREAD, ofProcess());
            task.run();
        };
    }

    /** The JDK sizes these pools at their first use, by the CPUs of the thread that uses them. */
    private static void sizeJdkPools() {
        var _ = Thread.ofVirtual().unstarted(() -> {});
        var _ = ForkJoinPool.commonPool();
    }

    private static void release(int id) {
        CONFINED.remove(Thread.currentThread());
        synchronized (PINNED) {
            set(THIS_THREAD, ofProcess());
            PINNED.remove(id);
        }
    }

    private static void monitor(Set<Integer> existing) {
        for (Set<Integer> known = existing; ; ) {
            LockSupport.parkNanos(MONITOR_PERIOD_NANOS);
            synchronized (PINNED) {
                Set<Integer> current = threadIds();
                for (int id : current) {
                    if (!known.contains(id) && !PINNED.containsKey(id) && TAKEN.contains(of(id))) {
                        set(id, ofProcess());
                    }
                }
                known = current;
                TAKEN.retainAll(PINNED.values());
                if (PINNED.isEmpty()) {
                    monitoring = false;
                    return;
                }
            }
        }
    }

    private static Set<Integer> threadIds() {
        String[] names = new File("/proc/self/task").list();
        return names == null
                ? Set.of()
                : Arrays.stream(names).map(Integer::valueOf).collect(Collectors.toSet());
    }

    private static CpuList of(int threadId) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment mask = arena.allocate(JAVA_LONG, CpuList.MAX_CPUS / Long.SIZE);
            Libc.call("sched_getaffinity", threadId, mask.byteSize(), mask.address());
            return CpuList.ofMask(mask.toArray(JAVA_LONG));
        }
    }

    private static int set(int threadId, CpuList cpus) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment mask = arena.allocateFrom(JAVA_LONG, cpus.mask());
            return Libc.call("sched_setaffinity", threadId, mask.byteSize(), mask.address());
        }
    }
}
