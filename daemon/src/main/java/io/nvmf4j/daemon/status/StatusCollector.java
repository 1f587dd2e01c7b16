package io.nvmf4j.daemon.status;

import static java.time.temporal.ChronoUnit.SECONDS;

import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.reload.Reconciler;
import io.nvmf4j.daemon.reload.Reloader;
import io.nvmf4j.daemon.status.StatusReport.ControllerRow;
import io.nvmf4j.daemon.status.StatusReport.DepartureRow;
import io.nvmf4j.daemon.status.StatusReport.HostRow;
import io.nvmf4j.daemon.status.StatusReport.ListenerRow;
import io.nvmf4j.daemon.status.StatusReport.NamespaceRow;
import io.nvmf4j.daemon.status.StatusReport.QueueBudgetRow;
import io.nvmf4j.daemon.status.StatusReport.Served;
import io.nvmf4j.daemon.status.StatusReport.State;
import io.nvmf4j.daemon.storage.NamespaceStorage;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.TargetStatus;
import io.nvmf4j.target.TargetStatus.Counters;
import io.nvmf4j.target.TargetStatus.HostStatus;
import io.nvmf4j.target.TargetStatus.ListenerStatus;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Makes a {@link StatusReport} of the target's own status and the namespaces that wait for storage. Thread-safe. */
public final class StatusCollector {
    private static final Duration SHORTEST_INTERVAL = Duration.ofMillis(250);
    private static final Duration LONGEST_INTERVAL = Duration.ofSeconds(10);

    private final Reconciler reconciler;
    private final Reloader reloader;
    private final Instant started = Instant.now().truncatedTo(SECONDS);
    private volatile @Nullable Sample lastSample;

    private record Sample(TargetStatus status, long nanos) {}

    public StatusCollector(Reconciler reconciler, Reloader reloader) {
        this.reconciler = reconciler;
        this.reloader = reloader;
    }

    /** Returns at once. The rates in this report are zero. */
    public StatusReport totals() throws IOException {
        Sample now = sample();
        return report(now, now);
    }

    /** Measures rates since the last call, if that was recent. It waits until the shortest interval has passed. */
    public StatusReport withRates() throws IOException, InterruptedException {
        Sample before = lastSample;
        if (before == null || System.nanoTime() - before.nanos() > LONGEST_INTERVAL.toNanos()) {
            before = sample();
        }
        Thread.sleep(SHORTEST_INTERVAL.minusNanos(System.nanoTime() - before.nanos()));
        Sample now = sample();
        lastSample = now;
        return report(before, now);
    }

    private Sample sample() throws IOException {
        return new Sample(reconciler.target().status(), System.nanoTime());
    }

    private StatusReport report(Sample before, Sample now) {
        Interval interval = new Interval(before, now);
        TargetStatus status = now.status();
        List<ListenerRow> listeners =
                status.listeners().stream().map(interval::row).toList();
        List<NamespaceRow> namespaces = namespaces(status, interval);
        List<String> problems = new ArrayList<>();
        listeners.forEach(row -> row.problem().ifPresent(why -> problems.add(row.address() + " is waiting: " + why)));
        for (NamespaceRow row : namespaces) {
            String name = NamespaceConfig.name(row.subsystem(), row.nsid());
            row.problem().ifPresent(why -> problems.add(name + " is " + row.state() + ": " + why));
        }
        problems.addAll(reconciler.config().keptOut().values());
        List<ReactorRow> reactors = IntStream.range(0, status.reactors().size())
                .mapToObj(i -> ReactorRow.between(
                        before.status().reactors().get(i), status.reactors().get(i)))
                .toList();
        return new StatusReport(
                problems.isEmpty() ? "ok" : "degraded",
                problems.stream().map(Text::printable).toList(),
                ProcessHandle.current().pid(),
                started,
                reconciler.config().file(),
                reloader.lastResult().map(ReloadReport::of),
                Math.round(interval.seconds * 1000) / 1000.0,
                listeners,
                namespaces,
                status.hosts().stream().map(interval::row).toList(),
                status.departures().stream().map(StatusCollector::row).toList(),
                status.queueBudgets().stream().map(StatusCollector::row).toList(),
                reactors,
                ReactorRow.sumRdma(reactors));
    }

    private List<NamespaceRow> namespaces(TargetStatus status, Interval interval) {
        Map<String, NamespaceStorage> unserved = new HashMap<>();
        reconciler.storage().forEach(storage -> unserved.put(storage.config().name(), storage));
        List<NamespaceRow> rows = new ArrayList<>();
        for (NamespaceStatus namespace : status.namespaces()) {
            String name = NamespaceConfig.name(namespace.subsystemNqn(), namespace.nsid());
            NamespaceStorage storage = namespace.closing() ? null : unserved.remove(name);
            rows.add(interval.row(
                    namespace, storage == null ? "" : storage.config().storage().backend()));
        }
        for (NamespaceStorage storage : unserved.values()) {
            NamespaceConfig config = storage.config();
            Optional<String> problem = storage.problem().or(() -> Optional.of("it is being opened"));
            rows.add(new NamespaceRow(
                    config.nqn(), config.nsid(), config.storage().backend(), State.WAITING, problem, Optional.empty()));
        }
        rows.sort(Comparator.comparing(NamespaceRow::subsystem).thenComparingInt(NamespaceRow::nsid));
        return rows;
    }

    private static State stateOf(NamespaceStatus namespace) {
        if (namespace.closing()) {
            return State.CLOSING;
        } else if (namespace.flushFailure().isPresent() && namespace.problem().isEmpty()) {
            return State.FAILING;
        } else if (!namespace.accessible()) {
            return namespace.problem().isPresent() ? State.INACCESSIBLE : State.STANDBY;
        }
        return namespace.hung() ? State.HUNG : State.SERVING;
    }

    private static DepartureRow row(TargetStatus.Departure left) {
        Instant time = left.time().truncatedTo(SECONDS);
        return new DepartureRow(
                time, left.subsystemNqn(), left.hostNqn(), left.cause(), left.reason(), row(left.controller()));
    }

    private static QueueBudgetRow row(TargetStatus.QueueBudgetStatus budget) {
        return new QueueBudgetRow(budget.transport(), budget.device(), budget.taken(), budget.limit());
    }

    private static ControllerRow row(TargetStatus.ControllerStatus controller) {
        Instant since = controller.connectedAt().truncatedTo(SECONDS);
        return new ControllerRow(
                controller.id(), controller.address(), controller.listener(), controller.ioQueues(), since);
    }

    /** Makes the rows that have rates, by comparing their counters with those of the earlier sample. */
    private static final class Interval {
        final double seconds;
        private final Map<Object, Counters> earlier = new HashMap<>();

        Interval(Sample before, Sample now) {
            seconds = (now.nanos() - before.nanos()) / 1e9;
            before.status().listeners().forEach(listener -> earlier.put(listener.uri(), listener.counters()));
            before.status().namespaces().forEach(namespace -> earlier.put(key(namespace), namespace.counters()));
            before.status().hosts().forEach(host -> earlier.put(key(host), host.counters()));
        }

        ListenerRow row(ListenerStatus listener) {
            return new ListenerRow(
                    listener.uri(),
                    listener.problem().isEmpty() ? State.LISTENING : State.WAITING,
                    listener.problem(),
                    listener.controllers(),
                    listener.refusals(),
                    listener.lastRefusal(),
                    traffic(listener.uri(), listener.counters()));
        }

        NamespaceRow row(NamespaceStatus status, String backend) {
            Optional<String> problem = status.problem()
                    .or(() -> status.flushFailure().map(why -> "every flush fails: " + why))
                    .or(() -> Optional.of("its storage does not answer").filter(_ -> status.hung()));
            Traffic traffic = traffic(key(status), status.counters());
            Served served = new Served(status.sizeBytes(), status.blockSize(), status.delayedCommands(), traffic);
            return new NamespaceRow(
                    status.subsystemNqn(), status.nsid(), backend, stateOf(status), problem, Optional.of(served));
        }

        HostRow row(HostStatus host) {
            return new HostRow(
                    host.subsystemNqn(),
                    host.hostNqn(),
                    host.controllers().stream().map(StatusCollector::row).toList(),
                    host.departures(),
                    traffic(key(host), host.counters()));
        }

        private Traffic traffic(Object key, Counters now) {
            return Traffic.between(earlier.get(key), now, seconds);
        }

        private static Object key(NamespaceStatus namespace) {
            return List.of(namespace.subsystemNqn(), namespace.nsid(), namespace.closing());
        }

        private static Object key(HostStatus host) {
            return List.of(host.subsystemNqn(), host.hostNqn());
        }
    }
}
