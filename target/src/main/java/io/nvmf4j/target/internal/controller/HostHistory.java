package io.nvmf4j.target.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.stats.IoCounters;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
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

    /**
     * The live record of one host, which changes with its controllers.
     *
     * @param past the counters of the controllers that have ended
     */
    public record Host(Name name, List<Controller> controllers, Map<String, Long> departures, IoCounters past) {}

    /** The end of one controller. */
    public record Departure(
            Instant time, Name name, Controller.Summary controller, DisconnectReason cause, String reason) {}

    private final Map<Name, Host> hosts = new LinkedHashMap<>();
    private final SequencedSet<Name> absent = new LinkedHashSet<>();
    private final ArrayDeque<Departure> departures = new ArrayDeque<>();

    void onConnected(Controller controller) {
        Name name = nameOf(controller);
        absent.remove(name);
        Host host =
                hosts.computeIfAbsent(name, _ -> new Host(name, new ArrayList<>(), new TreeMap<>(), new IoCounters()));
        host.controllers.add(controller);
        Futures.always(controller.ended, Runnable::run, () -> onEnded(host, controller));
    }

    /** The controller has begun to end. Its last commands may still be running. */
    void onLeaving(Controller controller, DisconnectReason cause, String reason) {
        Name name = nameOf(controller);
        Host host = hosts.get(name);
        if (host == null || controller.subsystem.isDiscovery()) {
            return;
        }
        host.departures.merge(cause.label(), 1L, Long::sum);
        departures.add(new Departure(Instant.now(), name, controller.summary(), cause, reason));
        if (departures.size() > MAX_DEPARTURES) {
            departures.remove();
        }
    }

    private void onEnded(Host host, Controller controller) {
        host.controllers.remove(controller);
        host.past.add(controller.total());
        if (!host.controllers.isEmpty()) {
            return;
        }
        if (controller.subsystem.isDiscovery()) {
            hosts.remove(host.name);
        } else if (absent.add(host.name) && absent.size() > MAX_ABSENT_HOSTS) {
            hosts.remove(absent.removeFirst());
        }
    }

    /** The admitted controllers that this one's host has under this subsystem NQN, until they have ended. */
    List<Controller> controllersLike(Controller controller) {
        Host host = hosts.get(nameOf(controller));
        return host == null ? List.of() : List.copyOf(host.controllers);
    }

    public List<Host> hosts() {
        return List.copyOf(hosts.values());
    }

    public List<Departure> departures() {
        return List.copyOf(departures);
    }

    private static Name nameOf(Controller controller) {
        return new Name(controller.subsystemNqn, controller.hostNqn);
    }
}
