package io.nvmf4j.initiator.internal.controller;

import java.time.Duration;

/** Puts values into messages. */
public final class Words {
    private Words() {}

    public static String of(Duration duration) {
        long millis = duration.toMillis();
        return millis % 1000 == 0 ? millis / 1000 + " s" : millis + " ms";
    }
}
