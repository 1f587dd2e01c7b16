package io.nvmf4j.core.concurrent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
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
}
