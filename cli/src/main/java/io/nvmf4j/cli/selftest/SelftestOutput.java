package io.nvmf4j.cli.selftest;

import static java.util.stream.Collectors.joining;

import io.nvmf4j.cli.selftest.SelftestReport.Device;
import io.nvmf4j.cli.selftest.SelftestReport.Outcome;
import io.nvmf4j.cli.selftest.SelftestReport.StepResult;
import io.nvmf4j.cli.selftest.SelftestReport.TargetFacts;
import io.nvmf4j.proto.Text;
import java.io.PrintStream;
import java.net.URI;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** A selftest's progress and summary as text. */
record SelftestOutput(PrintStream out) {
    private static final String INDENT = " ".repeat(8);

    void printStart(URI uri, Duration time) {
        out.println(Text.printable("testing " + uri + " for about " + Text.duration(time)));
    }

    /** The line stays open, so that a step that hangs is the last thing shown. */
    void printBegin(String position, String name) {
        out.printf(Locale.ROOT, "%5s %-42s ", position, name);
        out.flush();
    }

    void printEnd(StepResult step) {
        boolean failed = step.result() == Outcome.FAILED;
        out.println(
                failed
                        ? "FAILED\n" + INDENT + step.detail()
                        : word(step.result()) + (step.detail().isEmpty() ? "" : ": " + step.detail()));
        step.log().stream()
                .filter(line -> line.startsWith("warning: ") || line.startsWith("error: "))
                .filter(line -> !line.contains(WorkloadSteps.ON_PURPOSE))
                .forEach(line -> out.println(INDENT + line));
        if (!step.errorCounters().isEmpty()) {
            out.println(INDENT + "the port counted " + list(step.errorCounters()));
        }
    }

    void printSummary(SelftestReport report) {
        out.println();
        report.device().ifPresent(device -> out.println("device  " + describe(device)));
        report.target()
                .ifPresent(target -> out.println("target  " + target.model() + ", firmware " + target.firmware()));
        String counts = Stream.of(Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED)
                .map(outcome -> count(report, outcome) + " " + word(outcome))
                .filter(text -> !text.startsWith("0 "))
                .collect(joining(", "));
        boolean readOnly = report.target().filter(TargetFacts::readOnly).isPresent();
        out.println("result  " + (report.result() == Outcome.FAILED ? "FAILED" : word(report.result()))
                + (readOnly ? ", but the namespace is read-only, so no write was tried" : "")
                + (counts.isEmpty() ? "" : " (steps: " + counts + ")"));
        out.println("report  " + report.report() + ", which holds addresses and NQNs, but no key");
        if (report.target().isEmpty() && report.result() == Outcome.FAILED) {
            out.println("next    'nvmf4j doctor' with the same address looks for the cause");
        }
    }

    private static String describe(Device device) {
        return Stream.of(
                        Optional.of(device.name() + " port " + device.port()),
                        device.driver(),
                        device.firmware().map(firmware -> "firmware " + firmware),
                        device.linkLayer(),
                        device.rate(),
                        device.mtu().map(mtu -> "MTU " + mtu))
                .flatMap(Optional::stream)
                .collect(joining(", "));
    }

    private static long count(SelftestReport report, Outcome outcome) {
        return report.steps().stream().filter(step -> step.result() == outcome).count();
    }

    private static String list(Map<String, Long> counters) {
        return counters.entrySet().stream()
                .map(counter -> counter.getValue() + " " + counter.getKey())
                .collect(joining(", "));
    }

    private static String word(Outcome outcome) {
        return outcome.name().toLowerCase(Locale.ROOT);
    }
}
