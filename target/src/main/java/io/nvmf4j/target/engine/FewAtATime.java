package io.nvmf4j.target.engine;

import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/** Runs tasks in order on a bounded number of another executor's threads. Thread-safe. */
final class FewAtATime implements Executor {
    private final Executor threads;
    private final Queue<Runnable> waiting = new ArrayDeque<>();
    private int room;

    FewAtATime(Executor threads, int most) {
        this.threads = threads;
        this.room = most;
    }

    @Override
    public void execute(Runnable task) {
        synchronized (this) {
            waiting.add(task);
            if (room == 0) {
                return;
            }
            room--;
        }
        startNext();
    }

    private void startNext() {
        Runnable task = takeOrLeave();
        if (task != null) {
            threads.execute(() -> {
                try {
                    task.run();
                } finally {
                    startNext();
                }
            });
        }
    }

    private synchronized @Nullable Runnable takeOrLeave() {
        Runnable task = waiting.poll();
        if (task == null) {
            room++;
        }
        return task;
    }
}
