package io.nvmf4j.target.engine;

import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.target.TargetStatus;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The records behind {@link TargetStatus}, which users cannot name, so that they may grow. */
public record Snapshot(
        List<ListenerStatus> listeners,
        List<NamespaceStatus> namespaces,
        List<HostStatus> hosts,
        List<Departure> departures)
        implements TargetStatus {

    /** On the control reactor. It waits for no lane, so it works whatever the storage does. */
    static Snapshot take(Registry registry, List<ServedNamespace> closing) {
        long nowNanos = registry.controlLane.reactor.nowNanos();
        return new Snapshot(
                registry.ports.stream().map(Port::snapshot).toList(),
                Stream.concat(
                                registry.namespaces().map(namespace -> of(namespace, false, nowNanos)),
                                closing.stream().map(namespace -> of(namespace, true, nowNanos)))
                        .toList(),
                registry.visitors.hosts(),
                registry.visitors.departures());
    }

    private static NamespaceStatus of(ServedNamespace namespace, boolean closing, long nowNanos) {
        return new OfNamespace(
                namespace.subsystemNqn,
                namespace.spec.nsid(),
                namespace.sizeBytes(),
                1 << namespace.blockShift,
                closing,
                namespace.usage.isHung(nowNanos),
                namespace.isAccessible(),
                Optional.ofNullable(namespace.shared).flatMap(SharedStorage::problem),
                namespace.flushFailure(),
                namespace.sum(here -> here.delayed),
                namespace.usage.total().snapshot());
    }

    public record OfListener(
            URI uri,
            Optional<String> problem,
            int controllers,
            long refusals,
            Optional<String> lastRefusal,
            Counters counters)
            implements ListenerStatus {}

    public record OfNamespace(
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

    public record OfHost(
            String subsystemNqn,
            String hostNqn,
            List<ControllerStatus> controllers,
            Map<String, Long> departures,
            Counters counters)
            implements HostStatus {}

    public record OfController(int id, String address, URI listener, int ioQueues, Instant connectedAt)
            implements ControllerStatus {}

    public record OfDeparture(
            Instant time, String subsystemNqn, String hostNqn, ControllerStatus controller, String cause, String reason)
            implements Departure {}

    public record Counts(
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
