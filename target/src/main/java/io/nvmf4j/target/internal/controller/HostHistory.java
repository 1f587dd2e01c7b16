package io.nvmf4j.target.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.stats.IoCounters;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedSet;
import java.util.TreeMap;

/**
 * The hosts that are or were connected, with their counters and the reasons why their controllers ended. Hosts choose their
 * own names, so only a limited number of absent ones is remembered. The control reactor owns it.
 */
public final class HostHistory {
    public static final int MAX_ABSENT_HOSTS = 1024;
    public static final int MAX_DEPARTURES = 256;

    /** One host's use of one subsystem. */
    public record Name(String subsystemNqn, String hostNqn) {}

    public record Host(
            Name name, List<Controller.Summary> controllers, Map<String, Long> departures, IoCounters counters) {}

    /** The end of one controller. */
    public record Departure(
            Instant time, Name name, Controller.Summary controller, DisconnectReason cause, String reason) {}

    private static final class Entry {
        final List<Controller> controllers = new ArrayList<>();
        final Map<String, Long> departures = new TreeMap<>();

        /** The counters of the controllers that have ended. */
        final IoCounters past = new IoCounters();
    }

    private final Map<Name, Entry> entries = new LinkedHashMap<>();
    private final SequencedSet<Name> absent = new LinkedHashSet<>();
    private final ArrayDeque<Departure> departures = new ArrayDeque<>();

    void onConnected(Controller controller) {
        Name name = nameOf(controller);
        absent.remove(name);
        Entry entry = entries.computeIfAbsent(name, _ -> new Entry());
        entry.controllers.add(controller);
        Futures.always(controller.ended, Runnable::run, () -> onEnded(name, entry, controller));
    }

    /** The controller has begun to end. Its last commands may still be running. */
    void onLeaving(Controller controller, DisconnectReason cause, String reason) {
        Name name = nameOf(controller);
        Entry entry = entries.get(name);
        if (entry == null || controller.subsystem.isDiscovery()) {
            return;
        }
        entry.departures.merge(cause.label(), 1L, Long::sum);
        departures.add(new Departure(Instant.now(), name, controller.summary(), cause, reason));
        if (departures.size() > MAX_DEPARTURES) {
            departures.remove();
        }
    }

    private void onEnded(Name name, Entry entry, Controller controller) {
        entry.controllers.remove(controller);
        entry.past.add(controller.total());
        controller.listener.past.add(controller.total());
        if (!entry.controllers.isEmpty()) {
            return;
        }
        if (controller.subsystem.isDiscovery()) {
            entries.remove(name);
        } else if (absent.add(name) && absent.size() > MAX_ABSENT_HOSTS) {
            entries.remove(absent.removeFirst());
        }
    }

    public List<Host> hosts() {
        List<Host> hosts = new ArrayList<>();
        entries.forEach((name, entry) -> {
            IoCounters total = new IoCounters().add(entry.past);
            entry.controllers.forEach(controller -> total.add(controller.total()));
            List<Controller.Summary> live = entry.controllers.stream()
                    .filter(controller -> !controller.isEnding())
                    .map(Controller::summary)
                    .toList();
            hosts.add(new Host(name, live, Collections.unmodifiableMap(new TreeMap<>(entry.departures)), total));
        });
        return hosts;
    }

    public List<Departure> departures() {
        return List.copyOf(departures);
    }

    private static Name nameOf(Controller controller) {
        return new Name(controller.subsystemNqn, controller.hostNqn);
    }
}
