package io.nvmf4j.daemon.status;

import io.nvmf4j.daemon.text.Json;
import java.net.URI;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/**
 * A running target's status. The JSON, the tables and the metrics are all written from it. Immutable.
 *
 * @param problems empty while the target is healthy, and already safe to print
 * @param intervalSeconds the time over which the rates were measured
 * @param rdma the sums of the reactors' RDMA counters
 */
public record StatusReport(
        String health,
        List<String> problems,
        long pid,
        Instant started,
        Optional<Path> config,
        Optional<ReloadReport> lastReload,
        double intervalSeconds,
        List<ListenerRow> listeners,
        List<NamespaceRow> namespaces,
        List<HostRow> hosts,
        List<DepartureRow> departures,
        List<QueueBudgetRow> queueBudgets,
        List<ReactorRow> reactors,
        Map<String, Long> rdma)
        implements Json.Document {
    enum State {
        LISTENING,
        SERVING,
        /** A listener lacks its address, or a namespace's storage is not open yet. */
        WAITING,
        HUNG,
        /** Every flush fails. */
        FAILING,
        /** Another target owns the Ceph image. */
        STANDBY,
        INACCESSIBLE,
        /** The namespace was removed, and its last commands have not completed. */
        CLOSING;

        @Override
        public String toString() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    record ListenerRow(
            URI address,
            State state,
            Optional<String> problem,
            int controllers,
            long refusals,
            Optional<String> lastRefusal,
            @Json.Inline Traffic traffic) {}

    /** {@code served} is empty only while the namespace is waiting. */
    record NamespaceRow(
            String subsystem,
            int nsid,
            String backend,
            State state,
            Optional<String> problem,
            @Json.Inline Optional<Served> served) {}

    record Served(
            long sizeBytes,
            int blockSize,
            long delayedCommands,
            @Json.Inline Traffic traffic) {}

    record HostRow(
            String subsystem,
            String hostnqn,
            List<ControllerRow> controllers,
            Map<String, Long> departures,
            @Json.Inline Traffic traffic) {}

    record QueueBudgetRow(String transport, Optional<String> device, int taken, int limit) {}

    record ControllerRow(int cntlid, String address, URI listener, int ioQueues, Instant connected) {}

    record DepartureRow(
            Instant time,
            String subsystem,
            String hostnqn,
            String cause,
            String reason,
            @Json.Inline ControllerRow controller) {}
}
