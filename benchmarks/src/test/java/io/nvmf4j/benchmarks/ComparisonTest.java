package io.nvmf4j.benchmarks;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class ComparisonTest {
    private final List<String> order = new ArrayList<>();

    private SuspendedProcess.Run<Double> giving(String name, Double... values) {
        ArrayDeque<Double> left = new ArrayDeque<>(List.of(values));
        return () -> {
            order.add(name);
            return left.remove();
        };
    }

    @Test
    void roundsAlternateAndRatiosAreTakenWithinARound() throws IOException {
        Comparison row = new Comparison("row", "Row", Comparison.Unit.IOPS)
                .with("a", giving("a", 100.0, 10.0, 50.0))
                .with("b", giving("b", 100.0, 30.0, 100.0))
                .measure(3);
        assertThat(order).containsExactly("a", "b", "b", "a", "a", "b");
        assertThat(row.speed("b")).isEqualTo(new Comparison.Spread(2, 1, 3));
    }

    @Test
    void lessLatencyIsMoreSpeed() throws IOException {
        Comparison row = new Comparison("row", "Row", Comparison.Unit.MICROSECONDS)
                .with("a", giving("a", 4.0))
                .with("b", giving("b", 2.0))
                .measure(1);
        assertThat(row.speed("b").median()).isEqualTo(2);
    }

    @Test
    void anSpdkRunThatNeverConnectedIsAnError() {
        assertThatIOException()
                .isThrownBy(() -> LoadGenerators.parseSpdk("spdk_nvme_probe() failed for transport address\n", false))
                .withMessageContaining("gave no result");
    }
}
