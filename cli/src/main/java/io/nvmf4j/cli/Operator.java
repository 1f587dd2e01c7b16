package io.nvmf4j.cli;

import java.io.IOException;
import java.io.PrintStream;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicReference;

/** Answers the control socket, SIGHUP and scrapes for a running target. Thread-safe. */
final class Operator implements ControlServer.Handler {
    /** Rates are measured since the last status if that was within these bounds, and else over the shorter one. */
    private static final Duration SHORTEST_INTERVAL = Duration.ofMillis(250);

    private static final Duration LONGEST_INTERVAL = Duration.ofSeconds(10);

    private final Served served;
    private final Instant started = Instant.now();
    private final AtomicReference<Optional<Overview>> lastStatus = new AtomicReference<>(Optional.empty());
    private volatile Optional<Reload> lastReload = Optional.empty();

    Operator(Served served) {
        this.served = served;
    }

    Overview overview() throws IOException {
        return Overview.take(served, lastReload);
    }

    /** One runs at a time, so that the last to be applied is the last to be recorded. */
    synchronized Reload reload(boolean dryRun) {
        Reload reload;
        try {
            reload = served.reload(dryRun);
        } catch (RuntimeException | Error e) {
            reload = Reload.aborted(dryRun, e);
        }
        if (!dryRun) {
            lastReload = Optional.of(reload);
            reload.log();
        }
        return reload;
    }

    @Override
    public int answer(List<String> words, PrintStream out, PrintStream err) throws IOException, InterruptedException {
        if (!List.of("status", "reload", "json", "dry-run").containsAll(words)) {
            throw new IOException("the running target is another version, and does not understand " + words);
        }
        if (words.getFirst().equals("reload")) {
            Reload reload = reload(words.contains("dry-run"));
            reload.print(out, err, words.contains("json"));
            return reload.exitStatus();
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
            StatusJson.of(now, rates, served.configFile(), started).print(out);
        } else {
            StatusTables.print(out, now, rates, served.configFile(), started);
        }
        return Main.OK;
    }
}
