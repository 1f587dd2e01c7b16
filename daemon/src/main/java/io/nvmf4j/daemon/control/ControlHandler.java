package io.nvmf4j.daemon.control;

import io.nvmf4j.daemon.control.ControlReply.Status;
import io.nvmf4j.daemon.reload.Reconciler;
import io.nvmf4j.daemon.reload.ReloadResult;
import io.nvmf4j.daemon.reload.Reloader;
import io.nvmf4j.daemon.status.Overview;
import io.nvmf4j.daemon.status.Rates;
import io.nvmf4j.daemon.status.StatusJson;
import io.nvmf4j.daemon.status.StatusTables;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.PrintStream;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;

/** Answers the control socket and scrapes for a running target. Thread-safe. */
public final class ControlHandler implements ControlServer.Handler {
    /** Rates are measured since the last status if that was within these bounds, and else over the shorter one. */
    private static final Duration SHORTEST_INTERVAL = Duration.ofMillis(250);

    private static final Duration LONGEST_INTERVAL = Duration.ofSeconds(10);

    private final Reconciler reconciler;
    private final Reloader reloader;
    private final Instant started = Instant.now();
    private final AtomicReference<Optional<Overview>> lastStatus = new AtomicReference<>(Optional.empty());

    public ControlHandler(Reconciler reconciler, Reloader reloader) {
        this.reconciler = reconciler;
        this.reloader = reloader;
    }

    public Overview overview() throws IOException {
        return Overview.take(reconciler, reloader.lastResult());
    }

    @Override
    public Status answer(List<String> words, PrintStream out, PrintStream err)
            throws IOException, InterruptedException {
        if (!List.of("status", "reload", "json", "dry-run").containsAll(words)) {
            throw new IOException("the running target is another version, and does not understand " + words);
        }
        if (words.getFirst().equals("reload")) {
            return print(reloader.reload(words.contains("dry-run")), words.contains("json"), out, err);
        }
        Overview before = lastStatus.get().orElse(null);
        if (before == null || System.nanoTime() - before.nanos() > LONGEST_INTERVAL.toNanos()) {
            before = overview();
        }
        Thread.sleep(SHORTEST_INTERVAL.minusNanos(System.nanoTime() - before.nanos()));
        Overview now = overview();
        lastStatus.set(Optional.of(now));
        Rates rates = new Rates(before, now);
        if (words.contains("json")) {
            StatusJson.of(now, rates, reconciler.config().file(), started).print(out);
        } else {
            StatusTables.print(out, now, rates, reconciler.config().file(), started);
        }
        return Status.OK;
    }

    private static Status print(ReloadResult result, boolean asJson, PrintStream out, PrintStream err)
            throws IOException {
        result.warnings().forEach(warning -> err.println("warning: " + Text.printable(warning)));
        result.errors().forEach(error -> err.println("error: " + Text.printable(error)));
        if (asJson) {
            StatusJson.reload(result).print(out);
        } else {
            result.changes().forEach(change -> out.println(Text.printable(change)));
            (result.isAccepted() ? out : err).println(result.summary());
        }
        return switch (result.outcome()) {
            case APPLIED -> Status.OK;
            case PARTLY_APPLIED, ABORTED -> Status.FAILED;
            case REFUSED -> Status.REFUSED;
        };
    }
}
