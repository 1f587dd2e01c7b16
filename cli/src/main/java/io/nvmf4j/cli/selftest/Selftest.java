package io.nvmf4j.cli.selftest;

import static java.time.temporal.ChronoUnit.SECONDS;

import io.nvmf4j.cli.io.StderrLog;
import io.nvmf4j.cli.selftest.SelftestReport.Outcome;
import io.nvmf4j.cli.selftest.SelftestReport.StepResult;
import io.nvmf4j.cli.selftest.SelftestStep.Done;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One run of the steps. The main thread owns it, and only waits for each step. So it can still write the report when a
 * step hangs and the user interrupts it.
 */
final class Selftest {
    private static final int MAX_FAILURES_IN_GROUP = 3;
    private static final Duration STOP_GRACE = Duration.ofSeconds(3);

    private final LocalMachine machine;
    private final ReportFile file;
    private final SelftestOutput output;
    private final CompletableFuture<?> stop;
    private final URI uri;
    private final Options options;
    private final Instant started = Instant.now().truncatedTo(SECONDS);
    private final long startNanos = System.nanoTime();
    private final StepLog log = new StepLog();
    private final List<StepResult> results = new ArrayList<>();

    /** The first step's thread sets it. */
    private volatile @Nullable ScratchNamespace namespace;

    Selftest(
            URI uri,
            Options options,
            LocalMachine machine,
            ReportFile file,
            SelftestOutput output,
            CompletableFuture<?> stop) {
        this.uri = uri;
        this.options = options;
        this.machine = machine;
        this.file = file;
        this.output = output;
        this.stop = stop;
    }

    SelftestReport run(Duration time) {
        StderrLog.collect(log::add);
        try {
            output.printStart(uri, time);
            boolean connected = run(new SelftestStep("connect", "connect", 0, (_, _) -> connect()), "1", Duration.ZERO);
            ScratchNamespace found = namespace;
            if (connected && found != null) {
                runAll(found, Plan.of(found, machine.budgetFor(uri)), time);
            }
        } finally {
            StderrLog.collect(null);
        }
        SelftestReport report = report();
        file.write(report);
        return report;
    }

    private Done connect() throws IOException {
        machine.findRoute(uri, options);
        ScratchNamespace found = ScratchNamespace.find(uri, options);
        found.first().rdmaPort().ifPresent(machine::use);
        namespace = found;
        return Done.passed(found.uri() + ", " + Text.bytes(found.geometry().sizeBytes()));
    }

    private void runAll(ScratchNamespace found, List<SelftestStep> steps, Duration time) {
        Map<String, Integer> failures = new HashMap<>();
        boolean reachable = true;
        for (int i = 0; i < steps.size(); i++) {
            SelftestStep step = steps.get(i);
            String position = (i + 2) + "/" + (steps.size() + 1);
            if (stop.isDone() || !reachable) {
                String why = stop.isDone() ? "the test was interrupted" : "the namespace can no longer be opened";
                results.add(StepResult.notRun(step.name(), Outcome.SKIPPED, why));
            } else if (failures.getOrDefault(step.group(), 0) == MAX_FAILURES_IN_GROUP) {
                run(SelftestStep.skipped(step.name(), MAX_FAILURES_IN_GROUP + " steps like it failed"), position, time);
            } else if (!run(step, position, timeOf(steps, i, time)) && !stop.isDone()) {
                failures.merge(step.group(), 1, Integer::sum);
                reachable = isReachable(found);
            }
        }
    }

    /** Connecting and reading back take time too, so a step gets its share of what is left, or a quarter of its due. */
    private Duration timeOf(List<SelftestStep> steps, int index, Duration total) {
        Duration left = total.minusNanos(System.nanoTime() - startNanos);
        return Collections.max(List.of(
                        left.dividedBy(weights(steps.subList(index, steps.size()))),
                        total.dividedBy(4 * weights(steps))))
                .multipliedBy(steps.get(index).weight());
    }

    private static long weights(List<SelftestStep> steps) {
        return Math.max(1, steps.stream().mapToInt(SelftestStep::weight).sum());
    }

    /** The report gets a step for this only if it fails, to say why the rest were skipped. */
    private boolean isReachable(ScratchNamespace found) {
        StepResult result = execute(
                new SelftestStep("connect", "connect again", 0, (_, _) -> {
                    found.open(found.options().build()).close();
                    return Done.passed("");
                }),
                Duration.ZERO);
        if (result.result() == Outcome.FAILED) {
            results.add(result);
            output.printBegin("", result.name());
            output.printEnd(result);
        }
        return result.result() != Outcome.FAILED;
    }

    /** Returns whether the step passed or was skipped. */
    private boolean run(SelftestStep step, String position, Duration time) {
        output.printBegin(position, step.name());
        results.add(StepResult.notRun(step.name(), Outcome.RUNNING, ""));
        file.write(report());
        StepResult result = execute(step, time);
        results.set(results.size() - 1, result);
        output.printEnd(result);
        return result.result() == Outcome.PASSED || result.result() == Outcome.SKIPPED;
    }

    private StepResult execute(SelftestStep step, Duration time) {
        long beginNanos = System.nanoTime();
        CompletableFuture<Void> stopping = new CompletableFuture<>();
        CompletableFuture<Done> running = Futures.background(() -> step.action().run(time, stopping));
        CompletableFuture<Void> ended = Futures.ended(running);
        CompletableFuture.anyOf(ended, stop).join();
        if (!ended.isDone()) {
            Futures.complete(stopping);
            CompletableFuture.anyOf(
                            ended,
                            new CompletableFuture<Boolean>()
                                    .completeOnTimeout(false, STOP_GRACE.toNanos(), TimeUnit.NANOSECONDS))
                    .join();
        }
        Outcome outcome = Outcome.INTERRUPTED;
        String detail = "it did not end within " + Text.duration(STOP_GRACE);
        List<String> trace = List.of();
        Optional<SelftestReport.Speed> measurement = Optional.empty();
        switch (running.state()) {
            case SUCCESS -> {
                Done done = running.resultNow();
                outcome = done.skipped() ? Outcome.SKIPPED : Outcome.PASSED;
                detail = done.detail();
                measurement = done.measurement();
            }
            case FAILED -> {
                Throwable failure = Futures.cause(running.exceptionNow());
                boolean interrupted = stopping.isDone()
                        && Stream.of(failure, failure.getCause()).anyMatch(InterruptedIOException.class::isInstance);
                outcome = interrupted ? Outcome.INTERRUPTED : Outcome.FAILED;
                detail = interrupted ? "" : Failures.describe(failure);
                trace = interrupted ? List.of() : StepLog.trace(failure);
            }
            case RUNNING, CANCELLED -> {}
        }
        return new StepResult(
                step.name(),
                outcome,
                secondsSince(beginNanos),
                Text.printable(detail),
                measurement,
                trace,
                log.take(),
                machine.takeNewErrors());
    }

    private SelftestReport report() {
        Outcome result = has(Outcome.RUNNING)
                ? Outcome.RUNNING
                : has(Outcome.FAILED) ? Outcome.FAILED : stop.isDone() ? Outcome.INTERRUPTED : Outcome.PASSED;
        Optional<ScratchNamespace> found = Optional.ofNullable(namespace);
        return new SelftestReport(
                SelftestReport.ABOUT,
                result == Outcome.PASSED,
                result,
                Text.printable(file.path.toString()),
                started,
                secondsSince(startNanos),
                Text.printable(found.map(ScratchNamespace::uri).orElse(uri).toString()),
                machine.versions(),
                machine.host(options),
                machine.route(),
                machine.device(),
                found.map(ScratchNamespace::facts),
                List.copyOf(results));
    }

    private boolean has(Outcome outcome) {
        return results.stream().anyMatch(step -> step.result() == outcome);
    }

    private static double secondsSince(long nanos) {
        return Math.round((System.nanoTime() - nanos) / 1e6) / 1e3;
    }
}
