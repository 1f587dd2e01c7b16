package io.nvmf4j.target;

import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What a {@link Target} was doing at one moment. Immutable. A host's NQN is text that the host chose. */
public sealed interface TargetStatus permits StatusSnapshot {
    List<ListenerStatus> listeners();

    /** The namespaces that are served, then those that were removed and whose storage is still closing. */
    List<NamespaceStatus> namespaces();

    /** One for each host and subsystem: all that are connected, and the last 1024 that no longer are. */
    List<HostStatus> hosts();

    /** The last 256 controllers that ended, oldest first. Discovery controllers are left out. */
    List<Departure> departures();

    /** The control reactor, which serves the admin queues, and then the data reactors. */
    List<ReactorStatus> reactors();

    /** The queue budgets: that of TCP once it has had a listener, and one for each RDMA device that has had a connection. */
    List<QueueBudgetStatus> queueBudgets();

    /** One listener. */
    sealed interface ListenerStatus permits StatusSnapshot.OfListener {
        URI uri();

        /** Why it does not listen. Empty while it does. */
        Optional<String> problem();

        int controllers();

        /** How many connections and Connect commands it has refused. */
        long refusals();

        Optional<String> lastRefusal();

        Counters counters();
    }

    /** One namespace. */
    sealed interface NamespaceStatus permits StatusSnapshot.OfNamespace {
        String subsystemNqn();

        int nsid();

        long sizeBytes();

        int blockSize();

        /** Whether it was removed, and waits for its last commands or its flush. */
        boolean closing();

        /** Whether its storage has had commands outstanding for five seconds, and has completed none. */
        boolean hung();

        /** False while it is a Ceph image that another target owns, or that has a {@link #problem}. */
        boolean accessible();

        /** Why a Ceph image is not accessible. It is empty if the only reason is that another target owns it. */
        Optional<String> problem();

        /**
         * Why its flushes fail, with the remedy. A file or device stays in this state until it is opened again, and a
         * backend of your own until a flush succeeds.
         */
        Optional<String> flushFailure();

        /** How many commands a rate limit has made wait. */
        long delayedCommands();

        Counters counters();
    }

    /** One host's use of one subsystem, over all its connections. */
    sealed interface HostStatus permits StatusSnapshot.OfHost {
        String subsystemNqn();

        String hostNqn();

        /** The controllers that it has now. */
        List<ControllerStatus> controllers();

        /** How many of its controllers have ended, by {@link Departure#cause}. */
        Map<String, Long> departures();

        Counters counters();
    }

    /** One connection of a host to a subsystem. */
    sealed interface ControllerStatus permits StatusSnapshot.OfController {
        int id();

        /** The host's IP address. */
        String address();

        URI listener();

        int ioQueues();

        Instant connectedAt();
    }

    /** The end of a controller. */
    sealed interface Departure permits StatusSnapshot.OfDeparture {
        Instant time();

        String subsystemNqn();

        String hostNqn();

        ControllerStatus controller();

        /**
         * One word for programs: {@code shutdown}, {@code disconnected}, {@code keep_alive}, {@code fenced}, {@code
         * revoked}, {@code removed}, {@code error} or {@code deposed}.
         */
        String cause();

        /** The same for people, with details. */
        String reason();
    }

    /** One of the target's event loops. Its times and counters run from the target's start, and never fall. */
    sealed interface ReactorStatus permits StatusSnapshot.OfReactor {
        /** {@code control}, or a data reactor's number. */
        String name();

        /** How many queues it serves now. */
        int queues();

        /** The CPUs to which it is kept, such as {@code 3} or {@code 0-15}. Empty if it runs wherever the process may. */
        Optional<String> cpus();

        /** The NUMA node of those CPUs, on which it keeps its memory. */
        Optional<Integer> node();

        Duration working();

        /** How long it has polled and found nothing to do. */
        Duration spinning();

        Duration sleeping();

        /** What the RDMA transport has done on it, by the names that {@code nvmf4j status} shows. */
        Map<String, Long> rdmaCounters();
    }

    /** How many queues TCP or one RDMA device has, and may have. */
    sealed interface QueueBudgetStatus permits StatusSnapshot.OfQueueBudget {
        /** {@code rdma} or {@code tcp}. */
        String transport();

        /** The RDMA device's name. Empty on TCP. */
        Optional<String> device();

        /** The admin and I/O queues that are granted or open. */
        int taken();

        /** How many it may have now. This falls as other budgets take of the memory that all share. */
        int limit();
    }

    /** I/O commands that reached storage. No value ever falls. */
    sealed interface Counters permits StatusSnapshot.Counts {
        long reads();

        long writes();

        /** The other commands that succeeded, such as flushes and discards. */
        long otherCommands();

        long readBytes();

        long writtenBytes();

        /** The commands that the storage failed. */
        long errors();

        /**
         * Element i counts the timed commands that took more than 2<sup>i-1</sup> and at most 2<sup>i</sup> microseconds
         * from their arrival until the storage was done; the first has no lower bound and the last no upper one. One
         * command in 17 is timed, and every one of a host that sends few.
         */
        List<Long> latencyHistogram();

        /** The sum of those times. */
        Duration latencyTotal();
    }
}
