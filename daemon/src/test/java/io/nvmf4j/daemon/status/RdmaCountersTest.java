package io.nvmf4j.daemon.status;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.daemon.status.ReactorRow.Activities;
import io.nvmf4j.daemon.text.Json;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;

/** How the counters of a target that has used RDMA are shown. The command's own tests have only TCP. */
class RdmaCountersTest {
    private final List<ReactorRow> reactors = List.of(reactor("control", 3), reactor("0", 40));
    private final StatusReport report = new StatusReport(
            "ok",
            List.of(),
            1,
            Instant.EPOCH,
            Optional.empty(),
            Optional.empty(),
            1,
            List.of(),
            List.of(),
            List.of(),
            List.of(),
            List.of(new StatusReport.QueueBudgetRow("rdma", Optional.of("mlx5_0"), 12, 3837)),
            reactors,
            ReactorRow.sumRdma(reactors));

    private static ReactorRow reactor(String name, long reads) {
        return new ReactorRow(
                name,
                Optional.empty(),
                Optional.empty(),
                1,
                new Activities(0.25, 0.125, 0.625),
                new Activities(2, 1, 5),
                Map.of("reads", reads));
    }

    @Test
    void theTableAndTheJsonHaveTheSumOverAllReactors() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        PrintStream out = new PrintStream(bytes, true, UTF_8);
        StatusTables.print(report, out);
        Json.print(report, out);
        assertThat(bytes.toString(UTF_8))
                .containsPattern("QUEUES ON +TAKEN +LIMIT\nmlx5_0 +12 +3837\n")
                .containsPattern("RDMA COUNTER +TOTAL\nreads +43\n")
                .containsPattern("(?m)^control .* 1 +25.0% +12.5% +62.5%$")
                .contains("\"rdma\":{\"reads\":40}}],\"rdma\":{\"reads\":43}");
    }

    @Test
    void theMetricsHaveEachReactorsOwn() {
        assertThat(Metrics.of(report))
                .filteredOn(metric -> metric.getMetadata().getName().equals("nvmf4j_rdma_reads"))
                .flatExtracting(metric -> ((CounterSnapshot) metric).getDataPoints())
                .extracting(point -> point.getLabels().get("reactor") + " " + point.getValue())
                .containsExactlyInAnyOrder("control 3.0", "0 40.0");
    }
}
