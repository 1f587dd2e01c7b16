package io.nvmf4j.core.concurrent;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

class FuturesTest {
    @Test
    void aBugThatRecursInABackgroundStepIsCounted() {
        RuntimeException bug = new IllegalStateException("a bug");
        List<LogRecord> logged = logOf(() -> {
            for (int i = 0; i < 99; i++) {
                Futures.detach(CompletableFuture.failedFuture(bug));
            }
        });
        assertThat(logged).extracting(LogRecord::getThrown).containsExactly(bug, bug);
        assertThat(logged.getLast().getMessage()).startsWith("internal error").endsWith("(10 times so far)");
    }

    @Test
    void anActionThatThrowsIsLogged() {
        List<LogRecord> logged = logOf(() -> Futures.always(Futures.done(), Runnable::run, () -> {
            throw new IllegalStateException("expected by this test");
        }));
        assertThat(logged).singleElement().matches(line -> line.getThrown() instanceof IllegalStateException);
    }

    @Test
    void aStepThatFillsTheHeapFailsItsFuture() {
        assertThat(Futures.run(Runnable::run, () -> {
                    throw new OutOfMemoryError("expected by this test");
                }))
                .isCompletedExceptionally();
    }

    private static List<LogRecord> logOf(Runnable action) {
        List<LogRecord> logged = new ArrayList<>();
        Logger log = Logger.getLogger(Futures.class.getName());
        log.setFilter(line -> !logged.add(line));
        try {
            action.run();
        } finally {
            log.setFilter(null);
        }
        return logged;
    }
}
