package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.reactor.Timer;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Keeps an exception in a channel, such as from a full heap, from leaving a caller waiting for ever. The current
 * request fails, and other interrupted work is repeated until it succeeds. The channel's thread owns it.
 */
public final class ExceptionRecovery {
    public static final Duration DELAY = Duration.ofMillis(20);

    private final IoChannel channel;
    private final Timer timer;
    private boolean needed;

    /** The requests that have ended, but whose {@link IoRequest#finished} threw. */
    private @Nullable Extent unreported;

    ExceptionRecovery(IoChannel channel) {
        this.channel = channel;
        this.timer = channel.reactor.timer(this::run);
    }

    /** Logs the exception, and schedules {@link #run}. It never throws. */
    void onException(Throwable cause) {
        needed = true;
        channel.reactor.report(cause);
        try {
            timer.start(DELAY);
        } catch (RuntimeException | VirtualMachineError | LinkageError _) {
            // The channel's watchdog calls run too.
        }
    }

    /** Fails a request. The exception may have lost one of its parts, so those that are left are counted again. */
    void failCurrent(IoRequest request, int outcome, Throwable cause) {
        onException(cause);
        if (request.parts > 0) {
            request.mayHaveWritten |= request.type.mutates;
            request.fail(outcome);
            request.parts = partsOf(request) + 1;
            channel.endPart(request);
        }
    }

    void reportLater(IoRequest request, Throwable cause) {
        onException(cause);
        request.nextWaiting = unreported;
        unreported = request;
    }

    void run() {
        if (!needed) {
            return;
        }
        needed = false;
        Extent next = unreported;
        unreported = null;
        while (next != null) {
            IoRequest request = next.request();
            next = request.nextWaiting;
            channel.finish(request);
        }
        try {
            for (IoQueuePair queuePair : List.copyOf(channel.queuePairs)) {
                if (queuePair.broken) {
                    queuePair.fail("an internal error in the host");
                }
            }
            channel.usePaths(channel.publishedPaths);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onException(e);
        }
    }

    void stop() {
        timer.cancel();
    }

    /** Counts a request's extents and commands, wherever they are. It must not allocate, so it uses no iterator. */
    private int partsOf(IoRequest request) {
        int parts = channel.retries.partsOf(request);
        for (Extent extent = channel.firstWaiting; extent != null; extent = extent.nextWaiting) {
            parts += extent.request() == request ? 1 : 0;
        }
        for (int i = 0; i < channel.queuePairs.size(); i++) {
            parts += channel.queuePairs.get(i).partsOf(request);
        }
        return parts;
    }
}
