package io.nvmf4j.cli.copy;

import io.nvmf4j.cli.io.Console;
import io.nvmf4j.proto.Text;
import java.io.PrintStream;
import java.util.Locale;
import java.util.function.LongConsumer;

/** Shows a copy's progress on standard error, if that is a terminal. */
final class ProgressBar implements LongConsumer, AutoCloseable {
    private static final int WIDTH = 24;
    private static final long INTERVAL_NANOS = 100_000_000;

    private final PrintStream err;
    private final boolean visible;
    private final long totalBytes;
    private final long startNanos = System.nanoTime();
    private long nextDrawNanos = startNanos;
    private int drawnColumns;

    /** A negative total means that the size is unknown. */
    ProgressBar(Console console, long totalBytes) {
        this.err = console.err();
        this.visible = console.errIsTerminal().getAsBoolean();
        this.totalBytes = totalBytes;
    }

    @Override
    public void accept(long doneBytes) {
        long nowNanos = System.nanoTime();
        if (!visible || nowNanos - nextDrawNanos < 0) {
            return;
        }
        nextDrawNanos = nowNanos + INTERVAL_NANOS;
        double perSecond = doneBytes * 1e9 / Math.max(1, nowNanos - startNanos);
        String rate = Text.bytes((long) perSecond) + "/s";
        if (totalBytes < doneBytes) {
            draw(Text.bytes(doneBytes) + "  " + rate);
            return;
        }
        double share = (double) doneBytes / totalBytes;
        int filled = (int) (share * WIDTH);
        long secondsLeft = (long) ((totalBytes - doneBytes) / perSecond);
        draw(String.format(
                Locale.ROOT,
                "[%s%s] %3d%% of %s  %s  %d:%02d left",
                "#".repeat(filled),
                "-".repeat(WIDTH - filled),
                (int) (share * 100),
                Text.bytes(totalBytes),
                rate,
                secondsLeft / 60,
                secondsLeft % 60));
    }

    /** Wipes the line, so that the result or an error starts on a clean one. */
    @Override
    public void close() {
        if (drawnColumns > 0) {
            draw("");
        }
    }

    private void draw(String line) {
        err.print(line + " ".repeat(Math.max(0, drawnColumns - line.length())) + "\r");
        err.flush();
        drawnColumns = line.length();
    }
}
