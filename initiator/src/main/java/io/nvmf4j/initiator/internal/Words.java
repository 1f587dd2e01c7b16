package io.nvmf4j.initiator.internal;

import java.time.Duration;

/** Puts values into messages. */
final class Words {
    private Words() {}

    static String of(Duration duration) {
        long millis = duration.toMillis();
        return millis % 1000 == 0 ? millis / 1000 + " s" : millis + " ms";
    }
}
