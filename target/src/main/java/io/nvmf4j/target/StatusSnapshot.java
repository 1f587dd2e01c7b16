package io.nvmf4j.target;

import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.reactor.ReactorLoad;
import io.nvmf4j.core.reactor.ReactorLoad.Activity;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.controller.HostHistory;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.TargetListener;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.PollGroup;
import io.nvmf4j.target.internal.stats.IoCounters;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The records that implement {@link TargetStatus}. They are not public, so fields can be added to them. */
record StatusSnapshot(
        List<ListenerStatus> listeners,
        List<NamespaceStatus> namespaces,
        List<HostStatus> hosts,
        List<Departure> departures,
        List<ReactorStatus> reactors,
        List<QueueBudgetStatus> queueBudgets)
        implements TargetStatus {

    /** Call it on the control reactor. It waits for no poll group, so it works even while storage hangs. */
    static StatusSnapshot take(Registry registry, List<TargetNamespace> closing) {
        long nowNanos = registry.controlGroup.reactor.nowNanos();
        return new StatusSnapshot(
                registry.listeners().stream()
                        .map(listener -> of(listener, registry))
                        .toList(),
                Stream.concat(
                                registry.namespaces().map(namespace -> of(namespace, false, nowNanos)),
                                closing.stream().map(namespace -> of(namespace, true, nowNanos)))
                        .toList(),
                registry.hostHistory.hosts().stream().map(StatusSnapshot::of).toList(),
                registry.hostHistory.departures().stream()
                        .map(StatusSnapshot::of)
                        .toList(),
                Stream.concat(Stream.of(registry.controlGroup), registry.pollGroups.stream())
                        .map(StatusSnapshot::of)
                        .toList(),
                queueBudgets(registry));
    }

    private static List<QueueBudgetStatus> queueBudgets(Registry registry) {
        return registry.budgets.entrySet().stream()
                .<QueueBudgetStatus>flatMap(transport -> transport.getValue().use().stream()
                        .map(use ->
                                new OfQueueBudget(transport.getKey().label(), use.device(), use.taken(), use.limit())))
                .toList();
    }

    private static ReactorStatus of(PollGroup group) {
        Map<String, Long> rdmaCounters = new LinkedHashMap<>();
        for (RdmaCounters.Counter counter : RdmaCounters.Counter.values()) {
            rdmaCounters.put(counter.name().toLowerCase(Locale.ROOT), group.rdmaCounters.get(counter));
        }
        CpuPlacement placement = group.reactor.placement();
        ReactorLoad load = group.reactor.load();
        return new OfReactor(
                group.index == PollGroup.CONTROL ? "control" : Integer.toString(group.index),
                group.queueCount,
                Optional.of(placement.cpus()).filter(cpus -> !cpus.isEmpty()).map(CpuList::toString),
                Optional.of(placement.node()).filter(node -> node != CpuPlacement.NO_NODE),
                load.spent(Activity.WORKING),
                load.spent(Activity.SPINNING),
                load.spent(Activity.SLEEPING),
                Collections.unmodifiableMap(rdmaCounters));
    }

    private static ListenerStatus of(TargetListener listener, Registry registry) {
        IoCounters total = new IoCounters().add(listener.past);
        registry.controllers(listener).forEach(controller -> total.add(controller.total()));
        long live = registry.controllers(listener)
                .filter(controller -> controller.isAdmitted() && !controller.isEnding())
                .count();
        return new OfListener(
                listener.uri(),
                listener.problem(),
                (int) live,
                listener.refusalCount(),
                listener.lastRefusal(),
                of(total));
    }

    private static HostStatus of(HostHistory.Host host) {
        IoCounters total = new IoCounters().add(host.past());
        host.controllers().forEach(controller -> total.add(controller.total()));
        List<ControllerStatus> live = host.controllers().stream()
                .filter(controller -> !controller.isEnding())
                .map(controller -> of(controller.summary()))
                .toList();
        Map<String, Long> departures = Collections.unmodifiableMap(new TreeMap<>(host.departures()));
        return new OfHost(host.name().subsystemNqn(), host.name().hostNqn(), live, departures, of(total));
    }

    private static Departure of(HostHistory.Departure departure) {
        return new OfDeparture(
                departure.time(),
                departure.name().subsystemNqn(),
                departure.name().hostNqn(),
                of(departure.controller()),
                departure.cause().label(),
                departure.reason());
    }

    private static ControllerStatus of(Controller.Summary controller) {
        return new OfController(
                controller.id(),
                controller.address(),
                controller.listener(),
                controller.ioQueues(),
                controller.connectedAt());
    }

    private static Counters of(IoCounters counters) {
        return new Counts(
                counters.reads,
                counters.writes,
                counters.otherCommands,
                counters.readBytes,
                counters.writtenBytes,
                counters.errors,
                counters.latencyHistogram(),
                counters.latencyTotal());
    }

    private static NamespaceStatus of(TargetNamespace namespace, boolean closing, long nowNanos) {
        return new OfNamespace(
                namespace.subsystemNqn,
                namespace.spec.nsid(),
                namespace.sizeBytes(),
                1 << namespace.blockShift,
                closing,
                namespace.stats.isHung(nowNanos),
                namespace.isAccessible(),
                Optional.ofNullable(namespace.shared).flatMap(SharedStorage::problem),
                namespace.flushFailure(),
                namespace.delayedCommands(),
                of(namespace.stats.total()));
    }

    record OfListener(
            URI uri,
            Optional<String> problem,
            int controllers,
            long refusals,
            Optional<String> lastRefusal,
            Counters counters)
            implements ListenerStatus {}

    record OfNamespace(
            String subsystemNqn,
            int nsid,
            long sizeBytes,
            int blockSize,
            boolean closing,
            boolean hung,
            boolean accessible,
            Optional<String> problem,
            Optional<String> flushFailure,
            long delayedCommands,
            Counters counters)
            implements NamespaceStatus {}

    record OfHost(
            String subsystemNqn,
            String hostNqn,
            List<ControllerStatus> controllers,
            Map<String, Long> departures,
            Counters counters)
            implements HostStatus {}

    record OfController(int id, String address, URI listener, int ioQueues, Instant connectedAt)
            implements ControllerStatus {}

    record OfDeparture(
            Instant time, String subsystemNqn, String hostNqn, ControllerStatus controller, String cause, String reason)
            implements Departure {}

    record OfReactor(
            String name,
            int queues,
            Optional<String> cpus,
            Optional<Integer> node,
            Duration working,
            Duration spinning,
            Duration sleeping,
            Map<String, Long> rdmaCounters)
            implements ReactorStatus {}

    record OfQueueBudget(String transport, Optional<String> device, int taken, int limit)
            implements QueueBudgetStatus {}

    record Counts(
            long reads,
            long writes,
            long otherCommands,
            long readBytes,
            long writtenBytes,
            long errors,
            List<Long> latencyHistogram,
            Duration latencyTotal)
            implements Counters {}
}
