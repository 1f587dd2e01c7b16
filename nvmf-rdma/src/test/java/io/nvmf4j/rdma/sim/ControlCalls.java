package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.ErrnoException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** The control calls on one device, named as in C: how long they take, which of them fail, and which were made. */
public final class ControlCalls {
    private final SimThreads threads;
    private final boolean blocking;
    private final Map<String, int[]> faults = new HashMap<>();
    private final Map<String, Integer> counts = new HashMap<>();
    private final List<String> started = new ArrayList<>();
    private final List<String> underLock = new ArrayList<>();
    private Set<String> slowFunctions = Set.of();
    private long nanos;
    private int waiting;
    private int mostWaiting;

    ControlCalls(SimThreads threads, boolean blocking) {
        this.threads = threads;
        this.blocking = blocking;
    }

    /**
     * Makes these functions, or all if none is named, take this much simulated time. Zero ends that. A call takes effect
     * at its end, and only a set-up task waits for it.
     */
    public void take(Duration time, String... functions) {
        threads.slowDevices += (time.isZero() ? 0 : 1) - (nanos == 0 ? 0 : 1);
        nanos = time.toNanos();
        slowFunctions = Set.of(functions);
    }

    /** How often the function was called. */
    public int count(String function) {
        return counts.getOrDefault(function, 0);
    }

    /** The slow calls so far, in the order in which they started. */
    public List<String> slowCalls() {
        return List.copyOf(started);
    }

    /** The slow calls that were made under a monitor. They took no time, but on a real device others would wait. */
    public List<String> slowCallsUnderLock() {
        return List.copyOf(underLock);
    }

    /** How many calls are under way. */
    public int waiting() {
        return waiting;
    }

    /** The most calls that were under way at once. */
    public int mostWaiting() {
        return mostWaiting;
    }

    void fail(String function, int errno, int count) {
        faults.put(function, new int[] {errno, count});
    }

    void enter(String function) {
        requireNoReactor(function);
        counts.merge(function, 1, Integer::sum);
        if (nanos == 0 || !threads.isOnTask() || !(slowFunctions.isEmpty() || slowFunctions.contains(function))) {
            return;
        }
        started.add(function);
        if (threads.canWait()) {
            mostWaiting = Math.max(mostWaiting, ++waiting);
            threads.waitNanos(nanos);
            waiting--;
        } else {
            underLock.add(function);
        }
    }

    void requireNoReactor(String function) {
        if (blocking && threads.reactor() != null) {
            throw new AssertionError("a reactor called " + function + ", which may block");
        }
    }

    void injectFault(String function) throws ErrnoException {
        int[] fault = faults.get(function);
        if (fault != null && fault[1] > 0) {
            fault[1]--;
            throw new ErrnoException(function, fault[0]);
        }
    }
}
