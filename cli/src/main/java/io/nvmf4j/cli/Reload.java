package io.nvmf4j.cli;

import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.System.Logger.Level;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;

/** What one reload did, or would do. The thread that reloads fills it, and nobody changes it afterwards. */
final class Reload {
    private static final System.Logger LOG = System.getLogger(Reload.class.getName());

    final Instant time = Instant.now().truncatedTo(ChronoUnit.SECONDS);
    final boolean dryRun;
    final List<String> changes = new ArrayList<>();
    final List<String> warnings = new ArrayList<>();
    final List<String> errors = new ArrayList<>();
    private boolean refused;
    private boolean aborted;

    Reload(boolean dryRun) {
        this.dryRun = dryRun;
    }

    /** One that ended in an exception, so that what it changed is not known. */
    static Reload aborted(boolean dryRun, Throwable failure) {
        Reload reload = new Reload(dryRun);
        reload.aborted = true;
        reload.errors.add(Failures.describe(failure));
        return reload;
    }

    /** Says that the errors kept it from changing anything. */
    Reload refuse() {
        refused = true;
        changes.clear();
        return this;
    }

    int exitStatus() {
        return refused ? Main.USAGE : errors.isEmpty() ? Main.OK : Main.FAILED;
    }

    Json json() {
        return new Json()
                .put("time", time.toString())
                .put("ok", errors.isEmpty())
                .put("applied", !dryRun && !refused && !aborted)
                .put("changes", changes.stream().map(Text::printable).toList())
                .put("warnings", warnings.stream().map(Text::printable).toList())
                .put("errors", errors.stream().map(Text::printable).toList());
    }

    void print(PrintStream out, PrintStream err, boolean asJson) throws IOException {
        warnings.forEach(warning -> err.println("warning: " + Text.printable(warning)));
        errors.forEach(error -> err.println("error: " + Text.printable(error)));
        if (asJson) {
            json().print(out);
        } else {
            changes.forEach(change -> out.println(Text.printable(change)));
            (refused || aborted ? err : out).println(summary());
        }
    }

    void log() {
        changes.forEach(change -> LOG.log(Level.INFO, "reload: " + change));
        warnings.forEach(warning -> LOG.log(Level.WARNING, "reload: " + warning));
        errors.forEach(error -> LOG.log(Level.ERROR, "reload: " + error));
        LOG.log(Level.INFO, summary());
    }

    private String summary() {
        if (aborted) {
            return dryRun
                    ? "the dry run failed"
                    : "the reload failed, and may have been applied in part: see 'nvmf4j status'";
        }
        if (refused) {
            return (dryRun ? "a reload would be refused" : "the reload was refused") + ", and nothing was changed";
        }
        String count =
                changes.isEmpty() ? "no changes" : changes.size() == 1 ? "1 change" : changes.size() + " changes";
        return (dryRun ? "a reload would make " : errors.isEmpty() ? "reloaded: " : "reloaded in part: ") + count;
    }
}
