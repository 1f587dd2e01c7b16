package io.nvmf4j.daemon.status;

import io.nvmf4j.proto.Text;
import io.nvmf4j.target.TargetStatus;
import io.nvmf4j.target.TargetStatus.Counters;
import io.nvmf4j.target.TargetStatus.Departure;
import java.io.PrintStream;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The status for people. */
public final class StatusTables {
    private static final int DEPARTURES_SHOWN = 10;
    private static final List<String> TRAFFIC =
            List.of("IOPS", "BYTES/S", "LATENCY", "P99", "READS", "WRITES", "ERRORS");

    private StatusTables() {}

    public static void print(PrintStream out, Overview now, Rates rates, Optional<Path> config, Instant started) {
        TargetStatus status = now.status();
        out.println(Text.printable("health: " + now.health() + " (process "
                + ProcessHandle.current().pid() + ", since " + StatusJson.time(started)
                + config.map(path -> ", from " + path).orElse("") + ")"));
        now.problems().forEach(problem -> out.println("  " + Text.printable(problem)));
        now.lastReload()
                .filter(reload -> !reload.errors().isEmpty())
                .ifPresent(reload -> out.println("the reload at " + reload.time() + " failed: "
                        + Text.printable(reload.errors().getFirst())));
        table(
                out,
                row(TRAFFIC, "LISTENER", "STATE", "CONTROLLERS", "REFUSED"),
                status.listeners().stream()
                        .map(listener -> row(
                                traffic(listener.counters(), rates.of(listener)),
                                listener.uri(),
                                listener.problem().isEmpty() ? "listening" : "waiting",
                                listener.controllers(),
                                listener.refusals())));
        status.listeners().forEach(listener -> listener.lastRefusal().ifPresent(last -> out.println("  last " + last)));
        table(
                out,
                row(TRAFFIC, "SUBSYSTEM", "NSID", "STATE", "SIZE", "BACKEND"),
                now.namespaces().stream()
                        .map(namespace -> row(
                                namespace
                                        .status()
                                        .map(served -> traffic(served.counters(), rates.of(served)))
                                        .orElse(Collections.nCopies(TRAFFIC.size(), "-")),
                                namespace.nqn(),
                                namespace.nsid(),
                                namespace.state(),
                                namespace
                                        .status()
                                        .map(served -> Text.bytes(served.sizeBytes()))
                                        .orElse("-"),
                                namespace.backend())));
        table(
                out,
                row(TRAFFIC, "HOST", "SUBSYSTEM", "CONNECTED FROM"),
                status.hosts().stream()
                        .map(host -> row(
                                traffic(host.counters(), rates.of(host)),
                                host.hostNqn(),
                                host.subsystemNqn(),
                                origins(host))));
        List<Departure> departures = status.departures();
        table(
                out,
                List.of("LEFT", "HOST", "SUBSYSTEM", "FROM", "WHY"),
                departures.stream()
                        .skip(Math.max(0, departures.size() - DEPARTURES_SHOWN))
                        .map(left -> row(
                                List.of(left.cause() + ": " + left.reason()),
                                StatusJson.time(left.time()),
                                left.hostNqn(),
                                left.subsystemNqn(),
                                left.controller().address())));
    }

    private static String origins(TargetStatus.HostStatus host) {
        String addresses = host.controllers().stream()
                .map(TargetStatus.ControllerStatus::address)
                .distinct()
                .collect(Collectors.joining(","));
        int count = host.controllers().size();
        return count == 0 ? "-" : count == 1 ? addresses : addresses + " (" + count + ")";
    }

    private static List<String> traffic(Counters counters, Rates.Rate rate) {
        return List.of(
                Long.toString(rate.iops()),
                Text.bytes(rate.bytesPerSecond()),
                rate.latency().map(latency -> time(latency.meanMicros())).orElse("-"),
                rate.latency()
                        .map(latency -> "<" + time((double) latency.p99Micros()))
                        .orElse("-"),
                Long.toString(counters.reads()),
                Long.toString(counters.writes()),
                Long.toString(counters.errors()));
    }

    private static String time(double micros) {
        return micros < 1000
                ? String.format(Locale.ROOT, micros < 10 ? "%.1f us" : "%.0f us", micros)
                : String.format(Locale.ROOT, "%.1f ms", micros / 1000);
    }

    private static List<String> row(List<String> last, Object... first) {
        return Stream.concat(Stream.of(first), last.stream())
                .map(cell -> Text.printable(cell.toString()))
                .toList();
    }

    /** Prints nothing without rows. */
    private static void table(PrintStream out, List<String> headings, Stream<List<String>> body) {
        List<List<String>> rows = new ArrayList<>(List.of(headings));
        body.forEach(rows::add);
        if (rows.size() == 1) {
            return;
        }
        int[] widths = new int[headings.size()];
        rows.forEach(row ->
                Arrays.setAll(widths, i -> Math.max(widths[i], row.get(i).length())));
        out.println();
        for (List<String> row : rows) {
            StringBuilder line = new StringBuilder();
            for (int i = 0; i < widths.length; i++) {
                line.append(row.get(i)).repeat(' ', widths[i] - row.get(i).length() + 2);
            }
            out.println(line.toString().stripTrailing());
        }
    }
}
