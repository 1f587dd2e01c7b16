package io.nvmf4j.daemon.reload;

import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ConfigFile;
import io.nvmf4j.daemon.config.Problems.Problem;
import io.nvmf4j.daemon.reload.ReloadResult.Outcome;
import io.nvmf4j.daemon.text.Failures;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Answers {@code nvmf4j reload} and SIGHUP: it reads the configuration file again, and gives the result to the
 * {@link Reconciler}. Without a file it applies the same desired state again, which finds storage that has grown or was
 * replaced. Thread-safe.
 */
public final class Reloader {
    private static final System.Logger LOG = System.getLogger(Reloader.class.getName());

    private final Reconciler reconciler;
    private volatile Optional<ReloadResult> lastResult = Optional.empty();

    public Reloader(Reconciler reconciler) {
        this.reconciler = reconciler;
    }

    /** The result of the last reload that was not a dry run. It never waits. */
    public Optional<ReloadResult> lastResult() {
        return lastResult;
    }

    /** Whatever goes wrong is in the result. One runs at a time, so that the last to be applied is the last to be recorded. */
    public synchronized ReloadResult reload(boolean dryRun) {
        ReloadResult result;
        try {
            Config current = reconciler.config();
            result = current.file().isPresent()
                    ? reload(current.file().get(), dryRun)
                    : reconciler.apply(current, dryRun);
        } catch (RuntimeException | Error e) {
            result = new ReloadResult(dryRun, Outcome.ABORTED, List.of(), List.of(), List.of(Failures.describe(e)));
        }
        if (!dryRun) {
            lastResult = Optional.of(result);
            result.changes().forEach(change -> LOG.log(Level.INFO, "reload: " + change));
            result.warnings().forEach(warning -> LOG.log(Level.WARNING, "reload: " + warning));
            result.errors().forEach(error -> LOG.log(Level.ERROR, "reload: " + error));
            LOG.log(Level.INFO, result.summary());
        }
        return result;
    }

    private ReloadResult reload(Path path, boolean dryRun) {
        ConfigFile file = ConfigFile.read(path);
        List<String> warnings = new ArrayList<>();
        List<String> errors = new ArrayList<>();
        for (Problem problem : file.problems().all()) {
            (problem.error() ? errors : warnings).add(problem.place() + ": " + problem.message());
        }
        if (file.config().isEmpty()) {
            return new ReloadResult(dryRun, Outcome.REFUSED, List.of(), warnings, errors);
        }
        ReloadResult applied = reconciler.apply(file.config().get(), dryRun);
        warnings.addAll(applied.warnings());
        return new ReloadResult(dryRun, applied.outcome(), applied.changes(), warnings, applied.errors());
    }
}
