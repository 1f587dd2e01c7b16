package io.nvmf4j.daemon.reload;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;

/** What one reload did, or for a dry run what it would do. */
public record ReloadResult(
        Instant time,
        boolean dryRun,
        Outcome outcome,
        List<String> changes,
        List<String> warnings,
        List<String> errors) {
    /** How a reload ended. */
    public enum Outcome {
        APPLIED,
        /** The desired state was accepted, but a part of it could not be applied. */
        PARTLY_APPLIED,
        /** Validation found errors, and nothing was changed. */
        REFUSED,
        /** It ended in an unexpected exception, so what it changed is not known. */
        ABORTED
    }

    ReloadResult(boolean dryRun, Outcome outcome, List<String> changes, List<String> warnings, List<String> errors) {
        this(
                Instant.now().truncatedTo(ChronoUnit.SECONDS),
                dryRun,
                outcome,
                List.copyOf(changes),
                List.copyOf(warnings),
                List.copyOf(errors));
    }

    /** Whether the desired state passed validation, and the reload ran to its end. */
    public boolean isAccepted() {
        return outcome == Outcome.APPLIED || outcome == Outcome.PARTLY_APPLIED;
    }

    public String summary() {
        String count =
                changes.isEmpty() ? "no changes" : changes.size() == 1 ? "1 change" : changes.size() + " changes";
        return switch (outcome) {
            case APPLIED -> (dryRun ? "a reload would make " : "reloaded: ") + count;
            case PARTLY_APPLIED -> (dryRun ? "a reload would make " : "reloaded in part: ") + count;
            case REFUSED ->
                (dryRun ? "a reload would be refused" : "the reload was refused") + ", and nothing was changed";
            case ABORTED ->
                dryRun
                        ? "the dry run failed"
                        : "the reload failed, and may have been applied in part: see 'nvmf4j status'";
        };
    }
}
