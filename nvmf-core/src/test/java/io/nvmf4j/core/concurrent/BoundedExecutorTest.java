package io.nvmf4j.core.concurrent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.RejectedExecutionException;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

class BoundedExecutorTest {
    private final List<String> ran = new ArrayList<>();
    private boolean outOfThreads;
    private final Executor executor = new BoundedExecutor(
            task -> {
                if (outOfThreads) {
                    throw new OutOfMemoryError("unable to create native thread");
                }
                task.run();
            },
            1);

    @Test
    void aThreadThatCannotStartCostsNoPermit() {
        outOfThreads = true;
        assertThatThrownBy(() -> executor.execute(() -> ran.add("refused"))).isInstanceOf(OutOfMemoryError.class);

        outOfThreads = false;
        executor.execute(() -> ran.add("later"));

        assertThat(ran).containsExactly("later");
    }

    @Test
    void aWaitingTaskRunsAlthoughNoFurtherThreadCanStart() {
        executor.execute(() -> {
            outOfThreads = true;
            executor.execute(() -> ran.add("second"));
            ran.add("first");
        });

        assertThat(ran).containsExactly("first", "second");
    }

    @Test
    void aFailedAssertionIsThrownOnAndStrandsNoTask() {
        assertThatThrownBy(() -> executor.execute(() -> {
                    executor.execute(() -> ran.add("waiting"));
                    throw new AssertionError("expected by this test");
                }))
                .hasMessage("expected by this test");
        executor.execute(() -> ran.add("later"));

        assertThat(ran).containsExactly("waiting", "later");
    }

    @Test
    void aFullHeapThatAlsoFailsTheLogStrandsNoTask() {
        List<Runnable> started = new ArrayList<>();
        Executor deferred = new BoundedExecutor(started::add, 1);
        deferred.execute(() -> {
            throw new IllegalStateException("expected by this test");
        });
        deferred.execute(() -> ran.add("waiting"));
        Logger log = Logger.getLogger(BoundedExecutor.class.getName());
        log.setFilter(_ -> {
            throw new InternalError("stands for a full heap");
        });
        try {
            while (!started.isEmpty()) {
                started.removeFirst().run();
            }
        } finally {
            log.setFilter(null);
        }

        assertThat(ran).containsExactly("waiting");
    }

    @Test
    void aTaskThatAnotherThreadTookIsNotReportedAsDropped() {
        List<Runnable> started = new ArrayList<>();
        Executor two = new BoundedExecutor(
                task -> {
                    if (!outOfThreads) {
                        started.add(task);
                        return;
                    }
                    if (!started.isEmpty()) {
                        started.removeFirst().run();
                    }
                    throw new RejectedExecutionException("no thread");
                },
                2);
        two.execute(() -> ran.add("first"));

        outOfThreads = true;
        two.execute(() -> ran.add("second"));

        assertThat(ran).containsExactly("first", "second");
    }
}
