package io.nvmf4j.target.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.proto.ConnectData;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.IdentifyController;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.TargetStatus;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.time.Instant;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One host's association with a subsystem: its queues, its keep-alive and its end. The control reactor
 * owns it; lanes call only {@link #account}, {@link #credentials}, {@link #meter}, {@link #mayWrite} and
 * {@link #isWriteCacheEnabled}.
 */
final class Controller {
    static final String KEEP_ALIVE_EXPIRED = "its keep-alive timer expired";

    /** Far enough to be never, and near enough for differences of times not to overflow. */
    private static final long NEVER_NANOS = Long.MAX_VALUE / 4;

    final ServedSubsystem subsystem;
    final String subsystemNqn;
    final int id;
    final long serial;
    final String hostNqn;
    final UUID hostId;
    final AdminQueue adminQueue;
    final Port port;
    final Events events;
    final ActiveNamespaces namespaces;
    final Registers registers = new Registers(this);
    final Features features = new Features(this);

    /** Completes on the control reactor once no command of this controller can reach storage. */
    final CompletableFuture<Void> ended = new CompletableFuture<>();

    private final Reactor control;
    private final Map<Integer, IoQueue> ioQueues = new TreeMap<>();

    /** The I/O queues that have yet to prove the key. They hold no id, or anyone could keep the host from using it. */
    private final Map<IoQueue, Integer> candidates = new LinkedHashMap<>();

    private final Map<Lane, BufferAccount> accounts;
    private final QueueMeter[] meters;
    private final Instant connectedAt = Instant.now();
    private final Timer keepAliveTimer;
    private volatile long deadlineNanos;
    private volatile boolean writeCacheEnabled = true;
    private volatile @Nullable Credentials credentials;
    private boolean admitted;
    private long keepAliveMillis;
    private int extraQueuesGranted;
    private boolean queuesGranted;
    private boolean usedIoQueues;
    private boolean ending;

    Controller(
            ServedSubsystem subsystem, int id, long serial, ConnectData data, AdminQueue adminQueue, List<Lane> lanes) {
        this.subsystem = subsystem;
        this.subsystemNqn = data.subsystemNqn();
        this.credentials = subsystem.spec().credentials().get(data.hostNqn());
        this.id = id;
        this.serial = serial;
        this.hostNqn = data.hostNqn();
        this.hostId = data.hostId();
        this.adminQueue = adminQueue;
        this.port = adminQueue.port;
        this.control = port.control();
        this.events = new Events(adminQueue);
        this.keepAliveTimer = control.timer(() -> fail(Cause.KEEP_ALIVE, KEEP_ALIVE_EXPIRED));
        Map<Lane, BufferAccount> byLane = new HashMap<>();
        lanes.forEach(lane -> byLane.put(lane, new BufferAccount()));
        byLane.put(adminQueue.lane, new BufferAccount());
        this.accounts = Map.copyOf(byLane);
        this.meters =
                lanes.stream().map(lane -> new QueueMeter(lane.reactor.clock())).toArray(QueueMeter[]::new);
        this.namespaces = new ActiveNamespaces(this);
    }

    void start(long requestedKeepAliveMillis) {
        subsystem.add(this);
        Futures.always(adminQueue.closed, Runnable::run, () -> end(adminQueue.closed.join()));
        keepAliveMillis = requestedKeepAliveMillis;
        if (credentials == null) {
            admit(" connected");
        }
    }

    /** Keep-alive starts only here, since a host can send none while it authenticates. */
    private void admit(String news) {
        admitted = true;
        if (!subsystem.isDiscovery()) {
            port.budget.addController(hostNqn);
            port.budget.unclaimed.remove(adminQueue);
        }
        port.visitors().onConnected(this);
        setKeepAlive(keepAliveMillis);
        log(routineLevel(), news);
        FlightEvents.connect(End.TARGET, Endpoint.hostOf(peer())).finish(subsystemNqn, hostNqn, id, null);
    }

    /** False while its host is no more than a name: until the admin queue has authenticated, if it must. */
    boolean isAdmitted() {
        return admitted;
    }

    /** What its I/O queues must authenticate with, or null if they need not. */
    @Nullable
    Credentials credentials() {
        return credentials;
    }

    /** The admin queue has passed, for the first time or again. */
    void onAuthenticated(Credentials proven) {
        credentials = proven;
        if (admitted) {
            log(Level.INFO, " authenticated again");
        } else if (!ending) {
            admit(" authenticated and connected");
        }
    }

    BufferAccount account(Lane lane) {
        return Objects.requireNonNull(accounts.get(lane));
    }

    QueueMeter meter(Lane lane) {
        return meters[lane.index];
    }

    Tally total() {
        Tally total = new Tally();
        Arrays.stream(meters).forEach(meter -> total.add(meter.tally));
        return total;
    }

    TargetStatus.ControllerStatus snapshot() {
        String address = Endpoint.hostOf(peer());
        return new Snapshot.OfController(id, address, port.uri(), ioQueues.size(), connectedAt);
    }

    boolean isEnding() {
        return ending;
    }

    boolean mayWrite(long nowNanos) {
        return nowNanos - deadlineNanos < 0;
    }

    boolean isWriteCacheEnabled() {
        return writeCacheEnabled;
    }

    void setWriteCacheEnabled(boolean enabled) {
        writeCacheEnabled = enabled;
    }

    long keepAliveMillis() {
        return keepAliveMillis;
    }

    /**
     * Starts the keep-alive timer again with this timeout, or returns false if it has expired. A command that is read after
     * the deadline, as after a pause of this process, revives nothing.
     */
    boolean renew(long millis) {
        if (!mayWrite(control.clock().nanoTime())) {
            fail(Cause.KEEP_ALIVE, KEEP_ALIVE_EXPIRED);
            return false;
        }
        if (!ending) { // Its timer is cancelled, and would keep it in memory.
            setKeepAlive(millis);
        }
        return true;
    }

    private void setKeepAlive(long millis) {
        int unit = IdentifyController.KEEP_ALIVE_UNIT_MILLIS;
        keepAliveMillis = millis == 0 && subsystem.isDiscovery()
                ? Limits.DISCOVERY_TIMEOUT.toMillis()
                : Math.ceilDiv(millis, unit) * unit;
        long delayNanos = keepAliveMillis == 0 ? NEVER_NANOS : keepAliveMillis * 1_000_000;
        deadlineNanos = control.nowNanos() + delayNanos;
        keepAliveTimer.start(delayNanos);
    }

    /** Whether it takes commands other than those for its properties. */
    boolean isReady() {
        return registers.isReady() && !ending;
    }

    /** Completes when what its I/O queues wrote is durable. */
    CompletableFuture<Void> flush() {
        return usedIoQueues ? Futures.all(subsystem.namespaces().stream().map(ServedNamespace::flush)) : Futures.done();
    }

    /** The I/O queues that it may connect. The first call after a reset settles the number. */
    int grantQueues(int wanted) {
        if (!queuesGranted) {
            queuesGranted = true;
            extraQueuesGranted =
                    port.budget.grant(peer(), hostNqn, Math.min(wanted, Limits.MAX_IO_QUEUES_PER_CONTROLLER) - 1);
        }
        return 1 + extraQueuesGranted;
    }

    /** What {@link #grantQueues} gave, without settling it. */
    int grantedQueues() {
        return 1 + extraQueuesGranted;
    }

    void revokeQueues() {
        port.budget.revoke(peer(), hostNqn, extraQueuesGranted);
        extraQueuesGranted = 0;
        queuesGranted = false;
    }

    List<IoQueue> ioQueues() {
        return List.copyOf(ioQueues.values());
    }

    boolean hasIoQueues() {
        return !ioQueues.isEmpty();
    }

    /** False if the id is in use. A queue that must authenticate gets the id only with {@link #onProven}. */
    boolean join(int queueId, IoQueue queue) {
        if (credentials == null) {
            return attach(queueId, queue);
        } else if (ioQueues.containsKey(queueId)) {
            return false;
        }
        candidates.put(queue, queueId);
        Futures.always(queue.closed, Runnable::run, () -> candidates.remove(queue));
        return true;
    }

    /** False if another queue has taken its id since it joined, or it has been ended. */
    boolean onProven(IoQueue queue) {
        Integer queueId = candidates.remove(queue);
        return queueId != null && attach(queueId, queue);
    }

    /** Losing an I/O queue leaves the controller alive, since Linux drops them first. */
    private boolean attach(int queueId, IoQueue queue) {
        if (ioQueues.putIfAbsent(queueId, queue) != null) {
            return false;
        }
        port.budget.unclaimed.remove(queue);
        if (!usedIoQueues) {
            waitForPredecessors();
        }
        usedIoQueues = true;
        registers.onQueueAttached();
        Futures.always(queue.closed, Runnable::run, () -> ioQueues.remove(queueId));
        return true;
    }

    /** The transport has lost one of its I/O queues. A host that closes them itself is routine: each disconnect does. */
    void onQueueLost(int queueId, String reason, DisconnectKind kind) {
        if (!ending) {
            Level level = kind == DisconnectKind.CLOSED_BY_PEER ? Level.DEBUG : Level.INFO;
            log(level, " lost I/O queue " + queueId + ": " + Text.printable(reason));
        }
    }

    /** Ends it for a reason that the operator should see. */
    void fail(Cause cause, String reason) {
        end(Level.WARNING, cause, reason);
    }

    void end(String reason) {
        end(Cause.DISCONNECTED, reason);
    }

    void end(Cause cause, String reason) {
        end(routineLevel(), cause, reason);
    }

    private void end(Level level, Cause cause, String reason) {
        if (ending) {
            return;
        }
        ending = true;
        keepAliveTimer.cancel();
        try {
            boolean orderly = registers.isShutDown();
            String why = orderly ? "it shut down" : Text.printable(reason);
            log(level, " left: " + why);
            if (admitted) {
                port.visitors().onLeaving(this, orderly ? Cause.SHUTDOWN : cause, why);
            }
        } finally {
            adminQueue.end(reason);
            Futures.always(endIoQueues(reason), control, () -> {
                revokeQueues();
                if (admitted && !subsystem.isDiscovery()) {
                    port.budget.removeController(hostNqn);
                }
                subsystem.remove(this);
                ended.complete(null);
            });
        }
    }

    CompletableFuture<Void> endIoQueues(String reason) {
        candidates.keySet().forEach(queue -> queue.end(reason));
        candidates.clear();
        searchForOrphans(ioQueues(), queue -> queue.endNow(reason));
        return Futures.all(ioQueues.values().stream().map(queue -> queue.closed));
    }

    /**
     * A host that connects may be the successor of one that died without a word, and whose controller therefore still
     * seems alive. If that one is alive after all, this only makes commands wait for a few of its writes.
     */
    private void waitForPredecessors() {
        List<IoQueue> queues = subsystem.controllers().stream()
                .filter(other -> other != this && other.hostNqn.equals(hostNqn))
                .flatMap(other -> other.ioQueues.values().stream())
                .toList();
        searchForOrphans(queues, IoQueue::orphanWrites);
    }

    /** Only a queue's own lane knows its writes. Until each has looked, the other lanes must assume that there are some. */
    private void searchForOrphans(List<IoQueue> queues, Consumer<IoQueue> search) {
        if (queues.isEmpty()) {
            return;
        }
        List<Orphans> all = subsystem.namespaces().stream()
                .map(namespace -> namespace.orphans)
                .toList();
        all.forEach(Orphans::add);
        Futures.always(
                Futures.all(queues.stream().map(queue -> Futures.run(queue.lane.reactor, () -> search.accept(queue)))),
                Runnable::run,
                () -> all.forEach(Orphans::remove));
    }

    private void log(Level level, String news) {
        port.hostLog.event(level, this + news);
    }

    private InetAddress peer() {
        return adminQueue.origin.remote().getAddress();
    }

    private Level routineLevel() {
        return subsystem.isDiscovery() || !admitted ? Level.DEBUG : Level.INFO;
    }

    @Override
    public String toString() {
        return "host " + Text.quote(hostNqn) + " at "
                + peer().getHostAddress() + " (controller " + id + " of "
                + subsystem.spec().nqn() + ", " + port.endpoint().transport().label() + ")";
    }
}
