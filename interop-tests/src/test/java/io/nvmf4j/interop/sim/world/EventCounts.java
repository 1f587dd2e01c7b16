package io.nvmf4j.interop.sim.world;

import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Counts how often each fault and outcome happened, over any number of runs on one thread. */
public final class EventCounts {
    private final Map<String, Long> counts = new TreeMap<>();

    public void count(String what) {
        add(what, 1);
    }

    public void add(String what, long times) {
        counts.merge(what, times, Long::sum);
    }

    public long of(String what) {
        return counts.getOrDefault(what, 0L);
    }

    @Override
    public String toString() {
        return counts.entrySet().stream()
                .map(entry -> "%10d  %s%n".formatted(entry.getValue(), entry.getKey()))
                .collect(Collectors.joining());
    }
}
