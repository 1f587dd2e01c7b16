package io.nvmf4j.cli.selftest;

import io.nvmf4j.cli.perf.DataPattern;
import io.nvmf4j.cli.selftest.SelftestStep.Done;
import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;

/**
 * The step that opens and closes the namespace many times. Each connection must find in the last blocks what the one
 * before left there.
 */
record Reopening(ScratchNamespace namespace, int lengthBytes) implements SelftestStep.Action {
    private static final int MIN_OPENS = 3;

    /** Many more would push the earlier steps' departures out of a target's status. */
    private static final int MAX_OPENS = 100;

    @Override
    public Done run(Duration time, CompletableFuture<?> stop) throws IOException {
        boolean readOnly = namespace.geometry().readOnly();
        long offsetBytes = namespace.geometry().sizeBytes() - lengthBytes;
        DataPattern pattern = DataPattern.ofNewRun();
        MemorySegment left = MemorySegment.ofArray(new long[lengthBytes / Long.BYTES]);
        MemorySegment found = MemorySegment.ofArray(new long[lengthBytes / Long.BYTES]);
        long startNanos = System.nanoTime();
        int opens = 0;
        for (; opens < MIN_OPENS || (opens < MAX_OPENS && System.nanoTime() - startNanos < time.toNanos()); opens++) {
            if (stop.isDone()) {
                throw new InterruptedIOException("interrupted");
            }
            try (BlockDevice device =
                    namespace.open(namespace.options().polledQueues(0).build())) {
                DataPattern.clear(found);
                device.read(offsetBytes, found);
                if (opens > 0 && found.mismatch(left) >= 0) {
                    throw new IOException("connection " + (opens + 1) + " did not find what the one before "
                            + (readOnly
                                    ? "read at offset " + (offsetBytes + found.mismatch(left))
                                    : "wrote: " + pattern.difference(found, offsetBytes, opens)));
                } else if (readOnly) {
                    left.copyFrom(found);
                } else {
                    pattern.fill(left, offsetBytes, opens + 1);
                    device.write(offsetBytes, left);
                }
            }
        }
        return Done.passed(opens + " connections, each of which found the data of the one before");
    }
}
