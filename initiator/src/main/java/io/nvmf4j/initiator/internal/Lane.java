package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.initiator.PathPolicy;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * The data path of one reactor for one device: a link on each path, and the backlog of what they have no room for. The
 * thread that steps the reactor owns it; others may only {@link #post}.
 */
final class Lane {
    /** How often a command is sent before its operation fails. */
    static final int MAX_ATTEMPTS = 6;

    /** Commands carry a tick rather than a time, so one times out after 1 to 1.25 command timeouts. */
    private static final int TICKS_PER_TIMEOUT = 4;

    private static final Link[] NO_LINKS = {};

    final Reactor reactor;
    final Reactor control;
    final CacheLedger ledger;
    final Recovery recovery;
    final Repairs repairs;
    final int entries;

    /** For each slot on each path: a discard's or a copy's range, or a reservation command's keys. */
    final Region ranges;

    final Region zeroes;
    int tick;

    private final Executor mailbox;
    private final PathPolicy policy;
    private final Duration commandTimeout;
    private final long maxStrandedTicks;
    private final Timer watchdog;
    private final List<Link> links = new ArrayList<>();

    /** Set by the control reactor. While they are not the lane's own, a call of {@link #follow} is on its way. */
    volatile Routes newestRoutes = Routes.NONE;

    private Routes routes = Routes.NONE;
    private Link[] usable = NO_LINKS;
    private int turn;
    private @Nullable Extent first;
    private @Nullable Extent last;
    private int pending;
    private long strandedTicks;

    /** Null for the first shared lane. */
    private final @Nullable StandIn standIn;

    /** Its place among the shared lanes, or 0 for a polled one. */
    private final int rank;

    /** For a polled lane: the controllers on which it has tried to get a queue, and has none. */
    private final Set<Association> lacking = new HashSet<>();

    Lane(PathGroup group, Reactor reactor, Executor mailbox, int entries, Region ranges, int rank) {
        this.reactor = reactor;
        this.control = group.threads.control;
        this.ledger = group.ledger;
        this.zeroes = group.memory.zeroes();
        this.mailbox = mailbox;
        this.entries = entries;
        this.ranges = ranges;
        this.policy = group.options.pathPolicy();
        this.commandTimeout = group.options.commandTimeout();
        long patienceNanos = Math.min(
                group.options.fastIoFailTimeout().toNanos(),
                group.options.controllerLossTimeout().toNanos());
        this.maxStrandedTicks =
                Math.max(patienceNanos / (commandTimeout.toNanos() / TICKS_PER_TIMEOUT), TICKS_PER_TIMEOUT);
        this.watchdog = reactor.timer(this::watch);
        this.recovery = new Recovery(this);
        this.repairs = new Repairs(this);
        this.standIn = group.standIn();
        this.rank = rank;
    }

    /** Runs a task on the lane's thread. */
    void post(Runnable task) {
        mailbox.execute(() -> {
            try {
                task.run();
            } catch (RuntimeException | VirtualMachineError | LinkageError e) {
                repairs.onException(e);
            }
        });
    }

    /** Until it has a queue on this controller, the lane does not wait for one. */
    void onLinkFailed(Association association) {
        if (!association.cache.isDisconnected() && lacking.add(association)) {
            failStranded();
        }
    }

    void onLinked(Association association) {
        lacking.remove(association);
        reroute();
    }

    /** From any thread: an operation that was submitted here would rather fail than wait for a path. */
    void onAbandoned() {
        post(this::failStranded);
        if (standIn != null) {
            standIn.lane().onAbandoned();
        }
    }

    /** The operations that were submitted and have not finished. */
    int pending() {
        return pending;
    }

    /** It never throws. */
    void submit(Operation operation) {
        try {
            begin(operation);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            repairs.failInHand(operation, Outcome.INTERNAL_ERROR, e);
        }
    }

    private void begin(Operation operation) {
        operation.touched = false;
        operation.firstHalfStatus = FusedPair.PENDING;
        operation.nextBytes = 0;
        operation.endBytes = operation.lengthBytes;
        operation.outcome = Outcome.OK;
        operation.parts = 1;
        pending++;
        if (!watchdog.isRunning()) {
            startWatchdog();
        }
        if (operation.lengthBytes == 0 && operation.kind.hasRange()) {
            endPart(operation);
            return;
        }
        if (first == null && advance(operation, operation)) {
            endPart(operation);
        } else {
            putLast(operation);
            if (usable.length == 0 && (mayNotWait() || operation.isAbandoned())) {
                failStranded();
            }
        }
    }

    /** Sends as much of the backlog as there is room for. */
    void dispatch() {
        for (Extent extent; (extent = first) != null && advance(extent, extent.operation()); ) {
            takeFirst(extent);
            endPart(extent.operation());
        }
    }

    void endPart(Operation operation) {
        if (--operation.parts == 0) {
            if (operation.outcome != Outcome.NO_PATH || !handOver(operation)) {
                finish(operation);
            }
        }
    }

    private boolean handOver(Operation operation) {
        if (standIn == null || (routes == newestRoutes && routes.failing() && !routes.hasUsable())) {
            return false;
        }
        try {
            standIn.take(operation, this);
            return true;
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            repairs.onException(e);
            operation.outcome = Outcome.INTERNAL_ERROR;
            return false;
        }
    }

    /** Tells the caller of an operation that has no part left. */
    void finish(Operation operation) {
        if (operation.outcome != Outcome.OK && operation.touched) {
            operation.outcome |= Outcome.MAY_HAVE_WRITTEN;
        }
        try {
            operation.finished();
            pending--;
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            repairs.tellLater(operation, e);
        }
    }

    /** Counts its extents and commands wherever they are. */
    int partsOf(Operation operation) {
        int parts = recovery.partsOf(operation);
        for (Extent extent = first; extent != null; extent = extent.behind) {
            parts += extent.operation() == operation ? 1 : 0;
        }
        for (int i = 0; i < links.size(); i++) {
            parts += links.get(i).partsOf(operation);
        }
        return parts;
    }

    void failBrokenLinks() {
        links.stream().filter(link -> link.broken).toList().forEach(link -> link.fail("an internal error in the host"));
    }

    /** Puts a retry at the head of the backlog. It must already count as a part. */
    void putFirst(Extent extent) {
        extent.behind = first;
        first = extent;
        if (last == null) {
            last = extent;
        }
    }

    void add(Link link) {
        links.add(link);
    }

    void remove(Link link) {
        links.remove(link);
        reroute();
    }

    /** The ready link to the controller that has this cache, whatever its ANA state. */
    @Nullable
    Link linkTo(CacheLedger.Cache cache) {
        for (int i = 0; i < links.size(); i++) {
            if (links.get(i).isReady() && links.get(i).association.cache == cache) {
                return links.get(i);
            }
        }
        return null;
    }

    void follow(Routes published) {
        routes = published;
        lacking.removeIf(association -> association.cache.isDisconnected());
        for (Link link : links) {
            link.suspect = false;
            if (link.association.cache.isDisconnected()) {
                link.close(new IOException("the controller was lost"));
            }
        }
        reroute();
    }

    /** Chooses the links to use, after any change, and gives everything that waits its turn. */
    void reroute() {
        try {
            Link[] optimized = usableAmong(routes.optimized());
            usable = optimized.length > 0 ? optimized : usableAmong(routes.nonOptimized());
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            usable = NO_LINKS;
            repairs.onException(e);
            return;
        }
        recovery.releaseFenced();
        dispatch();
        failStranded();
    }

    /** Fails what has no path and may not wait for one. */
    void failStranded() {
        if (usable.length == 0) {
            failBacklog(mayNotWait());
        }
    }

    /** Whether a flush may go on waiting for a link: as long as for a path, unless another lane can take it over. */
    boolean mayAwaitLink(Operation flush) {
        long tickNanos = commandTimeout.toNanos() / TICKS_PER_TIMEOUT;
        return standIn == null
                && !routes.failing()
                && !flush.isAbandoned()
                && flush.waitedNanos / tickNanos <= maxStrandedTicks;
    }

    private boolean mayNotWait() {
        return routes == newestRoutes && (routes.failing() || routes.fewestQueues() <= rank || !lacking.isEmpty());
    }

    /** Lets go of the reactor, which other lanes may share. */
    void stop() {
        watchdog.cancel();
        repairs.stop();
    }

    /** Sends commands until the extent is used up or pointless, and returns true, or until there is no room. */
    private boolean advance(Extent extent, Operation operation) {
        while (operation.outcome == Outcome.OK) {
            Link link = pick();
            if (link == null || !link.send(extent, operation)) {
                return false;
            }
            if (extent.nextBytes == extent.endBytes) {
                break;
            }
        }
        return true;
    }

    private @Nullable Link pick() {
        Link[] candidates = usable;
        if (candidates.length == 0) {
            return null;
        } else if (candidates.length == 1 || policy == PathPolicy.FAILOVER) {
            return candidates[0].hasRoom() ? candidates[0] : null;
        }
        Link best = null;
        turn = (turn + 1) % candidates.length;
        for (int i = 0; i < candidates.length; i++) {
            Link link = candidates[(turn + i) % candidates.length];
            boolean better =
                    best == null || (policy == PathPolicy.LEAST_QUEUE_DEPTH && link.outstanding() < best.outstanding());
            if (link.hasRoom() && better) {
                best = link;
            }
        }
        return best;
    }

    private Link[] usableAmong(List<Association> associations) {
        return associations.stream()
                .flatMap(association -> links.stream().filter(link -> link.association == association))
                .filter(link -> link.isReady() && !link.suspect)
                .toArray(Link[]::new);
    }

    private void putLast(Extent extent) {
        extent.behind = null;
        if (last == null) {
            first = extent;
        } else {
            last.behind = extent;
        }
        last = extent;
    }

    private void takeFirst(Extent extent) {
        first = extent.behind;
        extent.behind = null;
        if (first == null) {
            last = null;
        }
    }

    /** Fails the whole backlog, or only what was abandoned or has failed already. */
    private void failBacklog(boolean whole) {
        Extent extent = first;
        first = last = null;
        while (extent != null) {
            Extent behind = extent.behind;
            Operation operation = extent.operation();
            if (whole || operation.isAbandoned() || operation.outcome != Outcome.OK) {
                operation.fail(whole ? Outcome.NO_PATH : Outcome.INTERRUPTED);
                endPart(operation);
            } else {
                putLast(extent);
            }
            extent = behind;
        }
    }

    private void startWatchdog() {
        watchdog.start(commandTimeout.toNanos() / TICKS_PER_TIMEOUT);
    }

    private void watch() {
        tick++;
        if (pending > 0) {
            startWatchdog();
        }
        repairs.run();
        for (int i = 0; i < links.size(); i++) {
            Link link = links.get(i);
            if (link.isReady() && link.hasCommandOlderThan(TICKS_PER_TIMEOUT)) {
                link.association.fence.commandTimedOut = true;
                link.fail(
                        "a command on I/O queue " + link.queueId + " got no answer within " + Words.of(commandTimeout));
            }
        }
        // The device has a path, so none of its timers runs, but this lane may be unable to get a queue there.
        // It waits as long as it would for a path, since the cause may be an outage that keep-alive has yet to notice.
        strandedTicks = first != null && usable.length == 0 && routes.hasUsable() ? strandedTicks + 1 : 0;
        if (strandedTicks > maxStrandedTicks) {
            failBacklog(true);
        }
    }
}
