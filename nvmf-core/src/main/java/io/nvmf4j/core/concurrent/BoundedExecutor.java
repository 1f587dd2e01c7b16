package io.nvmf4j.core.concurrent;

import io.nvmf4j.core.log.InternalErrors;
import io.nvmf4j.core.os.Clock;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** Runs tasks in order on a bounded number of another executor's threads. Thread-safe. */
public final class BoundedExecutor implements Executor {
    private static final InternalErrors ERRORS =
            new InternalErrors(System.getLogger(BoundedExecutor.class.getName()), "on a set-up thread", Clock.SYSTEM);

    private final Executor threads;
    private final Queue<Runnable> waiting = new ArrayDeque<>();
    private int permits;

    public BoundedExecutor(Executor threads, int maxThreads) {
        this.threads = threads;
        this.permits = maxThreads;
    }

    /** If no thread can start, this throws and drops the task. The executor stays usable. */
    @Override
    public void execute(Runnable task) {
        synchronized (this) {
            waiting.add(task);
            if (permits == 0) {
                return;
            }
            permits--;
        }
        try {
            threads.execute(this::runWaiting);
        } catch (RuntimeException | VirtualMachineError e) {
            if (withdraw(task)) {
                throw e;
            }
        }
    }

    /** Each further task gets a turn of its own on the underlying executor, or this thread if no other can start. */
    private void runWaiting() {
        for (Runnable task; (task = takeOrReleasePermit()) != null; ) {
            try {
                task.run();
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                ERRORS.report(e);
            } catch (Error e) {
                runWaiting(); // The error, such as a failed assertion, ends this thread. It must not keep the permit.
                throw e;
            }
            if (hasWaiting() && tryHandOver()) {
                return;
            }
        }
    }

    private boolean tryHandOver() {
        try {
            threads.execute(this::runWaiting);
            return true;
        } catch (RuntimeException | VirtualMachineError _) {
            return false;
        }
    }

    private synchronized boolean hasWaiting() {
        return !waiting.isEmpty();
    }

    /** Returns false if a running thread has taken the task meanwhile. */
    private synchronized boolean withdraw(Runnable task) {
        permits++;
        return waiting.remove(task);
    }

    private synchronized @Nullable Runnable takeOrReleasePermit() {
        Runnable task = waiting.poll();
        if (task == null) {
            permits++;
        }
        return task;
    }
}
