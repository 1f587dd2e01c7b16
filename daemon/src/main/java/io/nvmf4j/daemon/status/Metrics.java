package io.nvmf4j.daemon.status;

import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.daemon.status.StatusReport.HostRow;
import io.nvmf4j.daemon.status.StatusReport.ListenerRow;
import io.nvmf4j.daemon.status.StatusReport.NamespaceRow;
import io.nvmf4j.daemon.status.StatusReport.QueueBudgetRow;
import io.nvmf4j.daemon.status.StatusReport.State;
import io.nvmf4j.proto.Text;
import io.prometheus.metrics.model.snapshots.ClassicHistogramBuckets;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot;
import io.prometheus.metrics.model.snapshots.HistogramSnapshot.HistogramDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import io.prometheus.metrics.model.snapshots.SummarySnapshot;
import io.prometheus.metrics.model.snapshots.SummarySnapshot.SummaryDataPointSnapshot;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Turns a {@link StatusReport} into the Prometheus metrics of one scrape. Their names and labels are listed in
 * api/metrics.txt.
 */
public final class Metrics {
    private static final String PREFIX = "nvmf4j_";
    private static final String LATENCY_HELP =
            "From a command's arrival until the storage was done, for a sample of commands.";

    private final Map<String, GaugeSnapshot.Builder> gauges = new LinkedHashMap<>();
    private final Map<String, CounterSnapshot.Builder> counters = new LinkedHashMap<>();
    private final HistogramSnapshot.Builder namespaceLatency = HistogramSnapshot.builder()
            .name(PREFIX + "namespace_latency_seconds")
            .help(LATENCY_HELP);
    private final SummarySnapshot.Builder hostLatency =
            SummarySnapshot.builder().name(PREFIX + "host_latency_seconds").help(LATENCY_HELP);

    private Metrics() {}

    public static MetricSnapshots of(StatusReport report) {
        return new Metrics().collect(report);
    }

    private MetricSnapshots collect(StatusReport report) {
        gauge(
                "healthy",
                "0 while a listener or a namespace has a problem, or a key file keeps a host out.",
                Labels.EMPTY,
                report.problems().isEmpty());
        gauge(
                "last_reload_successful",
                "0 if the last reload had an error.",
                Labels.EMPTY,
                report.lastReload().map(ReloadReport::ok).orElse(true));
        report.listeners().forEach(this::listener);
        // A closing namespace may have the same NQN and NSID as the one that replaced it.
        report.namespaces().stream()
                .filter(namespace -> namespace.state() != State.CLOSING)
                .forEach(this::namespace);
        hosts(report.hosts());
        report.queueBudgets().forEach(this::queueBudget);
        report.reactors().forEach(this::reactor);
        MetricSnapshots.Builder all = MetricSnapshots.builder();
        gauges.values().forEach(gauge -> all.metricSnapshot(gauge.build()));
        counters.values().forEach(counter -> all.metricSnapshot(counter.build()));
        return all.metricSnapshot(namespaceLatency.build())
                .metricSnapshot(hostLatency.build())
                .build();
    }

    private void listener(ListenerRow listener) {
        Labels labels = Labels.of("listener", listener.address().toString());
        gauge("listener_up", "1 while it listens.", labels, listener.problem().isEmpty());
        gauge("listener_controllers", "Controllers that are connected through it.", labels, listener.controllers());
        counter("listener_refusals", "Connections that it refused.", labels, listener.refusals());
        traffic("listener", labels, listener.traffic());
    }

    private void namespace(NamespaceRow namespace) {
        Labels labels = Labels.of("subsystem", namespace.subsystem(), "nsid", Integer.toString(namespace.nsid()));
        gauge(
                "namespace_up",
                "1 while it is served and its storage answers and can flush.",
                labels,
                namespace.problem().isEmpty());
        namespace.served().ifPresent(served -> {
            gauge("namespace_size_bytes", "The size that hosts see.", labels, served.sizeBytes());
            counter(
                    "namespace_delayed_commands",
                    "Commands that a rate limit made wait.",
                    labels,
                    served.delayedCommands());
            traffic("namespace", labels, served.traffic());
            List<Long> counts = served.traffic().counters().latencyHistogram();
            List<Double> bounds = IntStream.range(0, counts.size())
                    .mapToObj(i -> i == counts.size() - 1 ? Double.POSITIVE_INFINITY : (1L << i) / 1e6)
                    .toList();
            namespaceLatency.dataPoint(HistogramDataPointSnapshot.builder()
                    .labels(labels)
                    .classicHistogramBuckets(ClassicHistogramBuckets.of(bounds, counts))
                    .sum(seconds(served.traffic()))
                    .build());
        });
    }

    /**
     * A host chooses its own NQN, and two NQNs can be equal once escaped. Equal labels would fail the scrape, so a
     * number is added.
     */
    private void hosts(List<HostRow> hosts) {
        Set<Labels> taken = new HashSet<>();
        hosts.forEach(host -> taken.add(labels(host, host.hostnqn())));
        for (HostRow host : hosts) {
            String name = Text.printable(host.hostnqn());
            Labels labels = labels(host, name);
            for (int count = 2; !name.equals(host.hostnqn()) && !taken.add(labels); count++) {
                labels = labels(host, name + " (" + count + ")");
            }
            host(host, labels);
        }
    }

    private static Labels labels(HostRow host, String name) {
        return Labels.of("subsystem", host.subsystem(), "host", name);
    }

    private void host(HostRow host, Labels labels) {
        gauge(
                "host_controllers",
                "Controllers that the host has now.",
                labels,
                host.controllers().size());
        host.departures()
                .forEach((cause, count) -> counter(
                        "host_departures", "Controllers of the host that ended.", labels.add("cause", cause), count));
        traffic("host", labels, host.traffic());
        hostLatency.dataPoint(SummaryDataPointSnapshot.builder()
                .labels(labels)
                .count(host.traffic().counters().latencyHistogram().stream()
                        .mapToLong(Long::longValue)
                        .sum())
                .sum(seconds(host.traffic()))
                .build());
    }

    private void queueBudget(QueueBudgetRow budget) {
        Labels labels = Labels.of(
                "transport", budget.transport(), "device", budget.device().orElse(""));
        gauge("queue_budget_taken", "Queues that are granted or open.", labels, budget.taken());
        gauge("queue_budget_limit", "Queues that TCP or the RDMA device may have now.", labels, budget.limit());
    }

    private void reactor(ReactorRow reactor) {
        Labels labels = Labels.of("reactor", reactor.name());
        gauge("reactor_queues", "Queues that the reactor serves.", labels, reactor.queues());
        String time = "Time that the reactor worked, polled in vain, or slept.";
        ReactorRow.Activities seconds = reactor.seconds();
        counter("reactor_seconds", time, labels.add("activity", "working"), seconds.working());
        counter("reactor_seconds", time, labels.add("activity", "spinning"), seconds.spinning());
        counter("reactor_seconds", time, labels.add("activity", "sleeping"), seconds.sleeping());
        reactor.rdma().forEach((name, count) -> {
            String help = RdmaCounters.Counter.valueOf(name.toUpperCase(Locale.ROOT)).description;
            counter("rdma_" + name, help, labels, count);
        });
    }

    private void traffic(String scope, Labels labels, Traffic values) {
        String commands = "I/O commands that succeeded.";
        counter(scope + "_commands", commands, labels.add("op", "read"), values.reads());
        counter(scope + "_commands", commands, labels.add("op", "write"), values.writes());
        counter(scope + "_commands", commands, labels.add("op", "other"), values.otherCommands());
        counter(scope + "_bytes", "Bytes read and written.", labels.add("op", "read"), values.readBytes());
        counter(scope + "_bytes", "Bytes read and written.", labels.add("op", "write"), values.writtenBytes());
        counter(scope + "_errors", "I/O commands that the storage failed.", labels, values.errors());
    }

    private void gauge(String name, String help, Labels labels, boolean value) {
        gauge(name, help, labels, value ? 1 : 0);
    }

    private void gauge(String name, String help, Labels labels, long value) {
        gauges.computeIfAbsent(
                        name, _ -> GaugeSnapshot.builder().name(PREFIX + name).help(help))
                .dataPoint(GaugeDataPointSnapshot.builder()
                        .labels(labels)
                        .value((double) value)
                        .build());
    }

    private void counter(String name, String help, Labels labels, long value) {
        counter(name, help, labels, (double) value);
    }

    private void counter(String name, String help, Labels labels, double value) {
        counters.computeIfAbsent(
                        name, _ -> CounterSnapshot.builder().name(PREFIX + name).help(help))
                .dataPoint(CounterDataPointSnapshot.builder()
                        .labels(labels)
                        .value(value)
                        .build());
    }

    private static double seconds(Traffic traffic) {
        return traffic.counters().latencyTotal().toNanos() / 1e9;
    }
}
