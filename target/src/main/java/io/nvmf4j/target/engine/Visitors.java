package io.nvmf4j.target.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.target.TargetStatus;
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
 * The hosts that are here or were, with what they did and why they left. Hosts choose their own names, so only so many are
 * remembered. The control reactor owns it.
 */
final class Visitors {
    static final int MAX_ABSENT_HOSTS = 1024;
    static final int MAX_DEPARTURES = 256;

    private record Name(String subsystem, String hostNqn) {
        Name(Controller controller) {
            this(controller.subsystem.spec().nqn(), controller.hostNqn);
        }
    }

    private static final class Visitor {
        final List<Controller> controllers = new ArrayList<>();
        final Map<String, Long> departures = new TreeMap<>();

        /** Of the controllers that have ended. */
        final Tally past = new Tally();
    }

    private final Map<Name, Visitor> visitors = new LinkedHashMap<>();
    private final SequencedSet<Name> absent = new LinkedHashSet<>();
    private final ArrayDeque<TargetStatus.Departure> departures = new ArrayDeque<>();

    void onConnected(Controller controller) {
        Name name = new Name(controller);
        absent.remove(name);
        Visitor visitor = visitors.computeIfAbsent(name, _ -> new Visitor());
        visitor.controllers.add(controller);
        Futures.always(controller.ended, Runnable::run, () -> onEnded(name, visitor, controller));
    }

    /** Its last commands may still be running. */
    void onLeaving(Controller controller, Cause cause, String reason) {
        Name name = new Name(controller);
        Visitor visitor = visitors.get(name);
        if (visitor == null || controller.subsystem.isDiscovery()) {
            return;
        }
        visitor.departures.merge(cause.label(), 1L, Long::sum);
        departures.add(new Snapshot.OfDeparture(
                Instant.now(), name.subsystem(), name.hostNqn(), controller.snapshot(), cause.label(), reason));
        if (departures.size() > MAX_DEPARTURES) {
            departures.remove();
        }
    }

    private void onEnded(Name name, Visitor visitor, Controller controller) {
        visitor.controllers.remove(controller);
        visitor.past.add(controller.total());
        controller.port.past.add(controller.total());
        if (!visitor.controllers.isEmpty()) {
            return;
        }
        if (controller.subsystem.isDiscovery()) {
            visitors.remove(name);
        } else if (absent.add(name) && absent.size() > MAX_ABSENT_HOSTS) {
            visitors.remove(absent.removeFirst());
        }
    }

    List<TargetStatus.HostStatus> hosts() {
        List<TargetStatus.HostStatus> hosts = new ArrayList<>();
        visitors.forEach((name, visitor) -> {
            Tally total = new Tally().add(visitor.past);
            visitor.controllers.forEach(controller -> total.add(controller.total()));
            hosts.add(new Snapshot.OfHost(
                    name.subsystem(),
                    name.hostNqn(),
                    visitor.controllers.stream()
                            .filter(controller -> !controller.isEnding())
                            .map(Controller::snapshot)
                            .toList(),
                    Collections.unmodifiableMap(new TreeMap<>(visitor.departures)),
                    total.snapshot()));
        });
        return List.copyOf(hosts);
    }

    List<TargetStatus.Departure> departures() {
        return List.copyOf(departures);
    }
}
