package io.nvmf4j.benchmarks;

import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;

/**
 * One row: contenders that are measured in turn, round after round. The first is the baseline. A ratio is taken within
 * each round, where the machine's noise is most alike, and the median of those ratios is the result.
 */
final class Comparison {
    /** What is measured. */
    enum Unit {
        IOPS,
        GIB_PER_SECOND,
        MICROSECONDS
    }

    /** The median of some ratios, with the lowest and the highest. */
    record Spread(double median, double min, double max) {
        static Spread of(List<Double> values) {
            List<Double> sorted = values.stream().sorted().toList();
            double median = (sorted.get((sorted.size() - 1) / 2) + sorted.get(sorted.size() / 2)) / 2;
            return new Spread(median, sorted.getFirst(), sorted.getLast());
        }
    }

    final String name;
    final String title;
    final Unit unit;
    private final Map<String, SuspendedProcess.Run<Double>> runs = new LinkedHashMap<>();
    private final Map<String, List<Double>> values = new LinkedHashMap<>();

    Comparison(String name, String title, Unit unit) {
        this.name = name;
        this.title = title;
        this.unit = unit;
    }

    Comparison with(String contender, SuspendedProcess.Run<Double> run) {
        runs.put(contender, run);
        values.put(contender, new ArrayList<>());
        return this;
    }

    /** Each round starts with another contender. */
    Comparison measure(int rounds) throws IOException {
        List<Map.Entry<String, SuspendedProcess.Run<Double>>> order = List.copyOf(runs.entrySet());
        for (int round = 0; round < rounds; round++) {
            for (int i = 0; i < order.size(); i++) {
                Map.Entry<String, SuspendedProcess.Run<Double>> next = order.get((round + i) % order.size());
                record(next.getKey(), next.getValue().run());
            }
        }
        return this;
    }

    void record(String contender, double value) {
        values.computeIfAbsent(contender, _ -> new ArrayList<>()).add(value);
        System.err.println(name + ", " + contender + ": " + Report.format(value, unit));
    }

    List<String> contenders() {
        return List.copyOf(values.keySet());
    }

    double median(String contender) {
        return Spread.of(valuesOf(contender)).median();
    }

    /** How many times faster than the baseline: more throughput, or less latency. */
    Spread speed(String contender) {
        List<Double> own = valuesOf(contender);
        List<Double> baseline = valuesOf(contenders().getFirst());
        return Spread.of(IntStream.range(0, own.size())
                .mapToObj(i -> unit == Unit.MICROSECONDS ? baseline.get(i) / own.get(i) : own.get(i) / baseline.get(i))
                .toList());
    }

    private List<Double> valuesOf(String contender) {
        return Objects.requireNonNull(values.get(contender));
    }
}
