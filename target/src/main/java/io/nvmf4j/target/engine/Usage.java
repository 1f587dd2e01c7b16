package io.nvmf4j.target.engine;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/**
 * What one backend has done, and whether it still answers. A namespace that is replaced by one on the same backend shares
 * this with it. Each lane writes its own part, and the control reactor reads them all.
 */
final class Usage {
    static final Duration HUNG_AFTER = Duration.ofSeconds(5);

    private static final System.Logger LOG = System.getLogger(Usage.class.getPackageName());

    /** One lane's part. */
    static final class Part {
        final Tally tally = new Tally();
        private int outstanding;
        private long progressNanos;

        void onSubmitted(long nowNanos) {
            if (outstanding == 0) {
                progressNanos = nowNanos;
            }
            outstanding++;
        }

        void onReturned(long nowNanos) {
            outstanding--;
            progressNanos = nowNanos;
        }
    }

    private final List<Part> parts;
    private boolean loggedAsHung;

    Usage(int laneCount) {
        parts = Stream.generate(Part::new).limit(laneCount).toList();
    }

    Part on(Lane lane) {
        return parts.get(lane.index);
    }

    Tally total() {
        Tally total = new Tally();
        parts.forEach(part -> total.add(part.tally));
        return total;
    }

    boolean isHung(long nowNanos) {
        return parts.stream()
                .anyMatch(part -> part.outstanding > 0 && nowNanos - part.progressNanos >= HUNG_AFTER.toNanos());
    }

    void logChange(ServedNamespace namespace, long nowNanos) {
        if (isHung(nowNanos) == loggedAsHung) {
            return;
        }
        loggedAsHung = !loggedAsHung;
        if (loggedAsHung) {
            LOG.log(
                    Level.WARNING,
                    namespace + " hangs: its storage has ended no command for " + HUNG_AFTER.toSeconds()
                            + " s. Its commands wait, and go on when it answers");
        } else {
            LOG.log(Level.INFO, namespace + " answers again");
        }
    }
}
