package io.nvmf4j.daemon.status;

import static java.util.stream.Collectors.joining;

import io.nvmf4j.daemon.status.StatusReport.ControllerRow;
import io.nvmf4j.daemon.status.StatusReport.DepartureRow;
import io.nvmf4j.daemon.status.StatusReport.HostRow;
import io.nvmf4j.daemon.status.StatusReport.ListenerRow;
import io.nvmf4j.daemon.status.StatusReport.NamespaceRow;
import io.nvmf4j.proto.Text;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Stream;

/** Prints a {@link StatusReport} as tables. */
public final class StatusTables {
    private static final int DEPARTURES_SHOWN = 10;
    private static final List<String> TRAFFIC =
            List.of("IOPS", "BYTES/S", "LATENCY", "P99", "READS", "WRITES", "ERRORS");
    private static final List<String> NO_TRAFFIC = Collections.nCopies(TRAFFIC.size(), "-");

    private StatusTables() {}

    public static void print(StatusReport report, PrintStream out) {
        out.println(Text.printable(
                "health: " + report.health() + " (process " + report.pid() + ", since " + report.started()
                        + report.config().map(path -> ", from " + path).orElse("") + ")"));
        report.problems().forEach(problem -> out.println("  " + problem));
        report.lastReload()
                .filter(reload -> !reload.ok())
                .ifPresent(reload -> out.println("the reload at " + reload.time() + " failed: "
                        + reload.errors().getFirst()));
        table(
                out,
                row(TRAFFIC, "LISTENER", "STATE", "CONTROLLERS", "REFUSED"),
                report.listeners(),
                StatusTables::listener);
        report.listeners().forEach(listener -> listener.lastRefusal().ifPresent(last -> out.println("  last " + last)));
        table(
                out,
                row(TRAFFIC, "SUBSYSTEM", "NSID", "STATE", "SIZE", "BACKEND"),
                report.namespaces(),
                StatusTables::namespace);
        table(out, row(TRAFFIC, "HOST", "SUBSYSTEM", "CONNECTED FROM"), report.hosts(), StatusTables::host);
        table(
                out,
                List.of("QUEUES ON", "TAKEN", "LIMIT"),
                report.queueBudgets(),
                budget -> row(List.of(), budget.device().orElse(budget.transport()), budget.taken(), budget.limit()));
        table(
                out,
                List.of("REACTOR", "CPUS", "NODE", "QUEUES", "WORKING", "SPINNING", "SLEEPING"),
                report.reactors(),
                StatusTables::reactor);
        if (report.rdma().values().stream().anyMatch(total -> total > 0)) {
            table(
                    out,
                    List.of("RDMA COUNTER", "TOTAL"),
                    List.copyOf(report.rdma().entrySet()),
                    counter -> row(List.of(), counter.getKey(), counter.getValue()));
        }
        int count = report.departures().size();
        List<DepartureRow> latest = report.departures().subList(Math.max(0, count - DEPARTURES_SHOWN), count);
        table(out, List.of("LEFT", "HOST", "SUBSYSTEM", "FROM", "WHY"), latest, StatusTables::departure);
    }

    private static List<String> listener(ListenerRow row) {
        return row(traffic(row.traffic()), row.address(), row.state(), row.controllers(), row.refusals());
    }

    private static List<String> namespace(NamespaceRow row) {
        List<String> traffic =
                row.served().map(served -> traffic(served.traffic())).orElse(NO_TRAFFIC);
        String size = row.served().map(served -> Text.bytes(served.sizeBytes())).orElse("-");
        return row(traffic, row.subsystem(), row.nsid(), row.state(), size, row.backend());
    }

    private static List<String> host(HostRow row) {
        String addresses = row.controllers().stream()
                .map(ControllerRow::address)
                .distinct()
                .collect(joining(","));
        int count = row.controllers().size();
        String from = count == 0 ? "-" : count == 1 ? addresses : addresses + " (" + count + ")";
        return row(traffic(row.traffic()), row.hostnqn(), row.subsystem(), from);
    }

    private static List<String> reactor(ReactorRow row) {
        List<String> load = Stream.of(
                        row.load().working(), row.load().spinning(), row.load().sleeping())
                .map(share -> String.format(Locale.ROOT, "%.1f%%", 100 * share))
                .toList();
        return row(
                load,
                row.name(),
                row.cpus().orElse("any"),
                row.node().map(String::valueOf).orElse("any"),
                row.queues());
    }

    private static List<String> departure(DepartureRow row) {
        String why = row.cause().equals("shutdown") ? row.cause() : row.cause() + ": " + row.reason();
        return row(
                List.of(why),
                row.time(),
                row.hostnqn(),
                row.subsystem(),
                row.controller().address());
    }

    private static List<String> traffic(Traffic traffic) {
        return List.of(
                Long.toString(traffic.iops()),
                Text.bytes(traffic.bytesPerSecond()),
                traffic.latencyUs().map(latency -> time(latency.mean())).orElse("-"),
                traffic.latencyUs()
                        .map(latency -> "<" + time((double) latency.p99()))
                        .orElse("-"),
                Long.toString(traffic.reads()),
                Long.toString(traffic.writes()),
                Long.toString(traffic.errors()));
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
    private static <T> void table(
            PrintStream out, List<String> headings, List<T> items, Function<T, List<String>> cells) {
        List<List<String>> rows = new ArrayList<>(List.of(headings));
        items.stream().map(cells).forEach(rows::add);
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
