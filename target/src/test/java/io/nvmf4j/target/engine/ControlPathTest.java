package io.nvmf4j.target.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

/** The control path's helpers when something throws. */
class ControlPathTest {
    private boolean outOfThreads = true;

    @Test
    void anActionThatThrowsIsLogged() {
        List<LogRecord> logged = new ArrayList<>();
        Logger log = Logger.getLogger(Futures.class.getPackageName());
        log.setFilter(line -> !logged.add(line));
        try {
            Futures.always(Futures.DONE, Runnable::run, () -> {
                throw new IllegalStateException("expected by this test");
            });
        } finally {
            log.setFilter(null);
        }
        assertThat(logged).singleElement().matches(line -> line.getThrown() instanceof IllegalStateException);
    }

    @Test
    void aStepThatFillsTheHeapFailsItsFuture() {
        assertThat(Futures.run(Runnable::run, () -> {
                    throw new OutOfMemoryError("expected by this test");
                }))
                .isCompletedExceptionally();
    }

    @Test
    void aThreadThatCannotStartCostsNoPermit() {
        List<String> ran = new ArrayList<>();
        Executor few = new FewAtATime(
                task -> {
                    if (outOfThreads) {
                        throw new OutOfMemoryError("unable to create native thread");
                    }
                    task.run();
                },
                1);
        assertThatThrownBy(() -> few.execute(() -> ran.add("refused"))).isInstanceOf(OutOfMemoryError.class);

        outOfThreads = false;
        few.execute(() -> ran.add("later"));

        assertThat(ran).containsExactly("later");
    }
}
