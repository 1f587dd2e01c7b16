package io.nvmf4j.target.internal.stats;

import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/**
 * One backend's counters, and whether it still completes operations. A namespace that replaces another on the same
 * backend shares this with it. Each poll group writes its own part, and the control reactor reads them all.
 */
public final class BackendStats {
    public static final Duration HUNG_AFTER = Duration.ofSeconds(5);

    private static final System.Logger LOG = System.getLogger(BackendStats.class.getPackageName());

    /** One poll group's part. */
    public static final class Part {
        public final IoCounters counters = new IoCounters();
        private int outstanding;
        private long progressNanos;

        public void onSubmitted(long nowNanos) {
            if (outstanding == 0) {
                progressNanos = nowNanos;
            }
            outstanding++;
        }

        public void onReturned(long nowNanos) {
            outstanding--;
            progressNanos = nowNanos;
        }
    }

    private final List<Part> parts;
    private boolean loggedAsHung;

    public BackendStats(int pollGroupCount) {
        parts = Stream.generate(Part::new).limit(pollGroupCount).toList();
    }

    public Part part(int pollGroupIndex) {
        return parts.get(pollGroupIndex);
    }

    public IoCounters total() {
        IoCounters total = new IoCounters();
        parts.forEach(part -> total.add(part.counters));
        return total;
    }

    public boolean isHung(long nowNanos) {
        return parts.stream()
                .anyMatch(part -> part.outstanding > 0 && nowNanos - part.progressNanos >= HUNG_AFTER.toNanos());
    }

    public void logChange(String namespace, long nowNanos) {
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
