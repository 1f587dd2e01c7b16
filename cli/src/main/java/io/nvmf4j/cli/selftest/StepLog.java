package io.nvmf4j.cli.selftest;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.daemon.text.Failures;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Collects what is logged during a step, within a bound, since a peer may cause any amount. Thread-safe. */
final class StepLog {
    private static final int MAX_MESSAGES = 50;

    private final Map<String, Integer> counts = new LinkedHashMap<>();
    private final Map<String, List<String>> traces = new LinkedHashMap<>();
    private int dropped;

    static List<String> trace(Throwable failure) {
        ByteArrayOutputStream text = new ByteArrayOutputStream();
        Failures.printTrace(failure, new PrintStream(text, true, UTF_8));
        return text.toString(UTF_8).lines().toList();
    }

    synchronized void add(String line, @Nullable Throwable thrown) {
        if (counts.size() == MAX_MESSAGES && !counts.containsKey(line)) {
            dropped++;
        } else if (counts.merge(line, 1, Integer::sum) == 1 && thrown != null) {
            traces.put(line, trace(thrown));
        }
    }

    /** Returns the lines since the last call. A message that was repeated appears once, with its count. */
    synchronized List<String> take() {
        List<String> lines = new ArrayList<>();
        counts.forEach((line, count) -> {
            lines.add(count == 1 ? line : line + " (" + count + " times)");
            lines.addAll(traces.getOrDefault(line, List.of()));
        });
        if (dropped > 0) {
            lines.add("warning: " + dropped + " more messages are left out");
        }
        Stream.of(counts, traces).forEach(Map::clear);
        dropped = 0;
        return lines;
    }
}
