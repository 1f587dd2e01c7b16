package io.nvmf4j.benchmarks;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** The results, as Markdown. */
final class Report {
    private final List<Comparison> comparisons = new ArrayList<>();
    private final List<String> facts = new ArrayList<>();

    void add(Comparison comparison) {
        comparisons.add(comparison);
    }

    /** Adds a figure that is not a ratio. */
    void note(String name, String what, String figure) {
        facts.add("| `" + name + "` | " + what + " | " + figure + " |\n");
        System.err.println(name + ", " + what + ": " + figure);
    }

    /** The rows that set our pair against SPDK's. */
    List<Comparison> headlines() {
        return comparisons.stream()
                .filter(row -> row.contenders().getFirst().equals(Suite.SPDK_PAIR)
                        && row.contenders().contains(Suite.OUR_PAIR))
                .toList();
    }

    String markdown() {
        StringBuilder text = new StringBuilder(
                "| Row | Host on target | Median | Speed | Lowest to highest |\n|---|---|--:|--:|--:|\n");
        for (Comparison row : comparisons) {
            for (String contender : row.contenders()) {
                Comparison.Spread speed = row.speed(contender);
                String median = format(row.median(contender), row.unit);
                text.append(
                        contender.equals(row.contenders().getFirst())
                                ? "| `" + row.name + "`: " + row.title + " | " + contender + " | " + median + " | | |\n"
                                : String.format(
                                        Locale.ROOT,
                                        "| | %s | %s | **%.2fx** | %.2f to %.2f |\n",
                                        contender,
                                        median,
                                        speed.median(),
                                        speed.min(),
                                        speed.max()));
            }
        }
        return facts.isEmpty()
                ? text.toString()
                : text + "\n| Row | What | Figure |\n|---|---|---|\n" + String.join("", facts);
    }

    static String format(double value, Comparison.Unit unit) {
        return switch (unit) {
            case IOPS ->
                value >= 1e6
                        ? String.format(Locale.ROOT, "%.2f M IOPS", value / 1e6)
                        : String.format(Locale.ROOT, value < 1e5 ? "%.1f k IOPS" : "%.0f k IOPS", value / 1e3);
            case GIB_PER_SECOND -> String.format(Locale.ROOT, "%.2f GiB/s", value);
            case MICROSECONDS -> String.format(Locale.ROOT, value < 10 ? "%.2f µs" : "%.1f µs", value);
        };
    }
}
