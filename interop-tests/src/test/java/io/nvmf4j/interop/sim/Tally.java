package io.nvmf4j.interop.sim;

import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** How often each thing really happened, over any number of runs on one thread. */
public final class Tally {
    private final Map<String, Long> counts = new TreeMap<>();

    void count(String what) {
        counts.merge(what, 1L, Long::sum);
    }

    long of(String what) {
        return counts.getOrDefault(what, 0L);
    }

    @Override
    public String toString() {
        return counts.entrySet().stream()
                .map(entry -> "%10d  %s%n".formatted(entry.getValue(), entry.getKey()))
                .collect(Collectors.joining());
    }
}
