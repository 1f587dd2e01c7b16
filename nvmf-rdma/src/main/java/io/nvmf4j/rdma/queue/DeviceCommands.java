package io.nvmf4j.rdma.queue;

import java.util.EnumMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.SequencedSet;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;

/**
 * Runs the control-path calls on one device, a few at a time. On hardware each is a command to the firmware, so more
 * threads would only wait. Thread-safe. Its lock is never held during a call, so reactors may use it.
 */
public final class DeviceCommands {
    /** The most urgent comes first. Each leaves some threads to those before it, which stuck calls then cannot take. */
    public enum Priority {
        /** Destroying a queue pair that did not flush. On some devices, its completion queue is not polled meanwhile. */
        DESTROY(16),
        /** Ending a peer's access to memory, for which fencing waits. */
        CUT(14),
        /** Fetching the connection manager's events. */
        EVENTS(12),
        RELEASE(10),
        SET_UP(8);

        /** The most calls that run at once with this priority or a lower one. */
        final int limit;

        Priority(int limit) {
            this.limit = limit;
        }
    }

    private final Executor threads;
    private final Map<Priority, SequencedSet<Call>> waiting = new EnumMap<>(Priority.class);

    /** By priority, the calls that run with that priority or a lower one. */
    private final int[] running = new int[Priority.values().length];

    DeviceCommands(Executor threads) {
        this.threads = threads;
    }

    /** If no thread can start, the caller runs the call. A reactor that blocks briefly is better than a stuck teardown. */
    private void startWaiting() {
        for (Call next; (next = takeNext()) != null; ) {
            try {
                threads.execute(next::runAndStartWaiting);
            } catch (RejectedExecutionException | OutOfMemoryError _) {
                next.run();
            }
        }
    }

    private synchronized @Nullable Call takeNext() {
        for (Priority priority : Priority.values()) {
            if (running[priority.ordinal()] >= priority.limit) {
                return null;
            }
            if (!waiting(priority).isEmpty()) {
                Call next = waiting(priority).removeFirst();
                next.started = true;
                next.count(true);
                return next;
            }
        }
        return null;
    }

    private SequencedSet<Call> waiting(Priority priority) {
        return waiting.computeIfAbsent(priority, _ -> new LinkedHashSet<>());
    }

    /** A task that runs once. */
    final class Call {
        private final Runnable task;
        private Priority priority;
        private boolean started;
        private boolean counted;

        Call(Runnable task, Priority priority) {
            this.task = task;
            this.priority = priority;
        }

        void submit() {
            synchronized (DeviceCommands.this) {
                waiting(priority).add(this);
            }
            startWaiting();
        }

        /** Gives it at least this priority, unless it has started. */
        void raise(Priority wanted) {
            synchronized (DeviceCommands.this) {
                if (started || wanted.compareTo(priority) >= 0) {
                    return;
                }
                if (waiting(priority).remove(this)) {
                    waiting(wanted).add(this);
                }
                priority = wanted;
            }
            startWaiting();
        }

        /** Lets another call start while this one still runs. */
        void stopCounting() {
            count(false);
            startWaiting();
        }

        private void count(boolean on) {
            synchronized (DeviceCommands.this) {
                if (counted != on) {
                    counted = on;
                    for (int i = 0; i <= priority.ordinal(); i++) {
                        running[i] += on ? 1 : -1;
                    }
                }
            }
        }

        private void run() {
            try {
                task.run();
            } finally {
                count(false);
            }
        }

        private void runAndStartWaiting() {
            try {
                run();
            } finally {
                startWaiting();
            }
        }
    }
}
