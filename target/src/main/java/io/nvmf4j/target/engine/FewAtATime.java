package io.nvmf4j.target.engine;

import io.nvmf4j.core.log.InternalErrors;
import io.nvmf4j.core.reactor.Clock;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** Runs tasks in order on a bounded number of another executor's threads. Thread-safe. */
final class FewAtATime implements Executor {
    private static final InternalErrors ERRORS =
            new InternalErrors(System.getLogger(FewAtATime.class.getPackageName()), "on a set-up thread", Clock.SYSTEM);

    private final Executor threads;
    private final Queue<Runnable> waiting = new ArrayDeque<>();
    private int room;

    FewAtATime(Executor threads, int most) {
        this.threads = threads;
        this.room = most;
    }

    /** If it throws, as when no thread can start, the task is dropped and nothing else is lost. */
    @Override
    public void execute(Runnable task) {
        synchronized (this) {
            waiting.add(task);
            if (room == 0) {
                return;
            }
            room--;
        }
        try {
            threads.execute(this::runWaiting);
        } catch (RuntimeException | VirtualMachineError e) {
            withdraw(task);
            throw e;
        }
    }

    /** One thread runs them all, so that no task but the first depends on a thread's starting. */
    private void runWaiting() {
        for (Runnable task; (task = takeOrLeave()) != null; ) {
            try {
                task.run();
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                ERRORS.report(e);
            }
        }
    }

    private synchronized void withdraw(Runnable task) {
        waiting.remove(task);
        room++;
    }

    private synchronized @Nullable Runnable takeOrLeave() {
        Runnable task = waiting.poll();
        if (task == null) {
            room++;
        }
        return task;
    }
}
