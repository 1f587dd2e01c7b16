package io.nvmf4j.target.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.target.internal.nvm.NvmController;
import io.nvmf4j.target.internal.nvm.NvmQueuePair;
import io.nvmf4j.target.internal.nvm.NvmRequest;
import io.nvmf4j.target.internal.nvm.OrphanedWrites;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.queue.BufferAccount;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.queue.PollGroup;
import io.nvmf4j.target.internal.queue.QueuePair;
import io.nvmf4j.target.internal.sizing.QueueBudget;
import io.nvmf4j.target.internal.spec.Credentials;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.stats.IoCounters;
import io.nvmf4j.target.internal.stats.IoMeter;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.URI;
import java.time.Instant;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The controller of one association between a host and a subsystem: its queues, its keep-alive timer and its teardown.
 * The control reactor owns it. Poll groups call only {@link #credentials} and the methods of {@link NvmController}.
 */
public final class Controller implements NvmController {
    /** What the status shows of a controller. */
    public record Summary(int id, String address, URI listener, int ioQueues, Instant connectedAt) {}

    /** The delay when keep-alive is off. It is small enough that differences of times do not overflow. */
    private static final long NEVER_NANOS = Long.MAX_VALUE / 4;

    public final TargetSubsystem subsystem;
    public final String subsystemNqn;
    public final int id;
    public final long serial;
    public final String hostNqn;
    public final UUID hostId;
    final QueuePair<?> adminQueue;
    public final TargetListener listener;

    /** The budget of its admin queue's device, which also gives its MQES and its in-capsule size. */
    public final QueueBudget budget;

    public final AsyncEvents events = new AsyncEvents();
    public final ActiveNamespaces namespaces;
    public final ControllerProperties properties = new ControllerProperties(this);
    public final ControllerFeatures features = new ControllerFeatures(this);

    /** Completes on the control reactor once no command of this controller can reach storage. */
    public final CompletableFuture<Void> ended = new CompletableFuture<>();

    /** For a discovery controller: its log, as the {@link Registry} last computed it. */
    @Nullable
    DiscoveryLog discoveryLog;

    final Reactor control;
    volatile boolean writeCacheEnabled = true;

    private final HostHistory hostHistory;
    private final Map<Integer, NvmQueuePair> ioQueues = new TreeMap<>();

    /**
     * The I/O queues that have yet to authenticate, with the queue ID that each asked for. They do not hold that ID
     * yet, or anyone could keep the host from using it.
     */
    private final Map<NvmQueuePair, Integer> authenticating = new LinkedHashMap<>();

    private final Map<PollGroup, BufferAccount> accounts;
    private final IoMeter[] meters;
    private final Instant connectedAt = Instant.now();
    private final Timer keepAliveTimer;
    private volatile long deadlineNanos;
    private volatile @Nullable Credentials credentials;
    private boolean admitted;
    private long keepAliveMillis;
    private int extraQueuesGranted;
    private boolean queuesGranted;
    private boolean usedIoQueues;
    private boolean ending;

    Controller(
            TargetSubsystem subsystem,
            int id,
            long serial,
            ConnectData data,
            QueuePair<?> adminQueue,
            TargetListener listener,
            List<PollGroup> pollGroups,
            HostHistory hostHistory) {
        this.subsystem = subsystem;
        this.subsystemNqn = data.subsystemNqn();
        this.credentials = subsystem.spec().credentials().get(data.hostNqn());
        this.id = id;
        this.serial = serial;
        this.hostNqn = data.hostNqn();
        this.hostId = data.hostId();
        this.adminQueue = adminQueue;
        this.listener = listener;
        this.budget = listener.budgets.of(adminQueue.origin.device());
        this.hostHistory = hostHistory;
        this.control = adminQueue.control;
        this.keepAliveTimer = control.timer(() -> fail(DisconnectReason.KEEP_ALIVE, KEEP_ALIVE_EXPIRED));
        this.accounts = Stream.concat(pollGroups.stream(), Stream.of(adminQueue.pollGroup))
                .collect(Collectors.toUnmodifiableMap(pollGroup -> pollGroup, _ -> new BufferAccount()));
        this.meters = pollGroups.stream()
                .map(pollGroup -> new IoMeter(pollGroup.reactor.clock()))
                .toArray(IoMeter[]::new);
        this.namespaces = new ActiveNamespaces(this);
    }

    void start(long requestedKeepAliveMillis) {
        subsystem.add(this);
        Futures.always(
                adminQueue.closed, Runnable::run, () -> end(DisconnectReason.DISCONNECTED, adminQueue.closed.join()));
        keepAliveMillis = requestedKeepAliveMillis;
        if (credentials == null) {
            admit(" connected");
        }
    }

    /** Keep-alive starts only here, since a host can send none while it authenticates. */
    private void admit(String event) {
        admitted = true;
        if (!subsystem.isDiscovery()) {
            budget.addController(hostNqn);
            budget.evictable.remove(adminQueue);
        }
        hostHistory.onConnected(this);
        setKeepAlive(keepAliveMillis);
        log(routineLevel(), event);
        FlightEvents.connect(End.TARGET, Endpoint.hostOf(peer())).finish(subsystemNqn, hostNqn, id, null);
    }

    /** False until the admin queue has authenticated, if it must. Until then the host NQN is only a claim. */
    public boolean isAdmitted() {
        return admitted;
    }

    /** What its I/O queues must authenticate with, or null if they need not. */
    public @Nullable Credentials credentials() {
        return credentials;
    }

    /** The admin queue has authenticated, for the first time or again. */
    public void onAuthenticated(Credentials used) {
        credentials = used;
        if (admitted) {
            log(Level.INFO, " authenticated again");
        } else if (!ending) {
            admit(" authenticated and connected");
        }
    }

    @Override
    public int id() {
        return id;
    }

    @Override
    public UUID hostId() {
        return hostId;
    }

    @Override
    public @Nullable TargetNamespace activeNamespace(int nsid) {
        return namespaces.active(nsid);
    }

    @Override
    public int anaState(TargetNamespace namespace) {
        return namespace.isAccessible() ? listener.anaState(namespace.anaGroup) : AnaLog.INACCESSIBLE;
    }

    @Override
    public void executeReservationCommand(NvmRequest request, TargetNamespace namespace) {
        ReservationCommands.execute(request, this, namespace);
    }

    @Override
    public BufferAccount account(PollGroup pollGroup) {
        return Objects.requireNonNull(accounts.get(pollGroup));
    }

    @Override
    public IoMeter meter(PollGroup pollGroup) {
        return meters[pollGroup.index];
    }

    public IoCounters total() {
        IoCounters total = new IoCounters();
        Arrays.stream(meters).forEach(meter -> total.add(meter.counters));
        return total;
    }

    public Summary summary() {
        return new Summary(id, Endpoint.hostOf(peer()), listener.uri(), ioQueues.size(), connectedAt);
    }

    @Override
    public boolean isEnding() {
        return ending;
    }

    @Override
    public boolean mayWrite(long nowNanos) {
        return nowNanos - deadlineNanos < 0;
    }

    @Override
    public boolean isWriteCacheEnabled() {
        return writeCacheEnabled;
    }

    public long keepAliveMillis() {
        return keepAliveMillis;
    }

    /**
     * Restarts the keep-alive timer with this timeout, or returns false if it has expired. A Keep Alive that is read
     * after the deadline, as after a pause of this process, does not revive the controller.
     */
    public boolean restartKeepAlive(long millis) {
        if (!mayWrite(control.clock().nanoTime())) {
            fail(DisconnectReason.KEEP_ALIVE, KEEP_ALIVE_EXPIRED);
            return false;
        }
        if (!ending) { // A running timer would keep an ended controller in memory.
            setKeepAlive(millis);
        }
        return true;
    }

    private void setKeepAlive(long millis) {
        int unit = IdentifyController.KEEP_ALIVE_UNIT_MILLIS;
        keepAliveMillis = millis == 0 && subsystem.isDiscovery()
                ? TargetLimits.DISCOVERY_TIMEOUT.toMillis()
                : Math.ceilDiv(millis, unit) * unit;
        long delayNanos = keepAliveMillis == 0 ? NEVER_NANOS : keepAliveMillis * 1_000_000;
        deadlineNanos = control.nowNanos() + delayNanos;
        keepAliveTimer.start(delayNanos);
    }

    /** Whether it accepts commands other than Property Get and Property Set. */
    public boolean isReady() {
        return properties.isReady() && !ending;
    }

    /** Completes when what its I/O queues wrote is durable. */
    CompletableFuture<Void> flush() {
        return usedIoQueues ? Futures.all(subsystem.namespaces().stream().map(TargetNamespace::flush)) : Futures.done();
    }

    /** Returns how many I/O queues the host may connect. The first call after a reset fixes the number. */
    public int grantQueues(int wanted) {
        if (!queuesGranted) {
            queuesGranted = true;
            int most = Math.min(wanted, TargetLimits.MAX_IO_QUEUES_PER_CONTROLLER);
            extraQueuesGranted = budget.grant(peer(), hostNqn, most - 1);
            if (grantedQueues() < most) {
                budget.reportShortGrant().ifPresent(why -> listener.onShortGrant(peer(), grantedQueues(), wanted, why));
            }
        }
        return grantedQueues();
    }

    /** The number that {@link #grantQueues} gave. This call does not fix it. */
    int grantedQueues() {
        return 1 + extraQueuesGranted;
    }

    void revokeQueues() {
        budget.revoke(peer(), hostNqn, extraQueuesGranted);
        extraQueuesGranted = 0;
        queuesGranted = false;
    }

    List<NvmQueuePair> ioQueues() {
        return List.copyOf(ioQueues.values());
    }

    public boolean hasIoQueues() {
        return !ioQueues.isEmpty();
    }

    /** Adds an I/O queue, or returns false if its ID is in use. A queue that must authenticate gets its ID later. */
    public boolean addIoQueue(int queueId, NvmQueuePair queue) {
        if (credentials == null) {
            return attach(queueId, queue);
        } else if (ioQueues.containsKey(queueId)) {
            return false;
        }
        authenticating.put(queue, queueId);
        Futures.always(queue.closed, Runnable::run, () -> authenticating.remove(queue));
        return true;
    }

    /** Returns false if another queue has taken the ID in the meantime, or if this queue has been ended. */
    public boolean onQueueAuthenticated(NvmQueuePair queue) {
        Integer queueId = authenticating.remove(queue);
        return queueId != null && attach(queueId, queue);
    }

    /** The controller outlives its I/O queues, since Linux disconnects those first. */
    private boolean attach(int queueId, NvmQueuePair queue) {
        if (ioQueues.putIfAbsent(queueId, queue) != null) {
            return false;
        }
        listener.budgets.of(queue.origin.device()).evictable.remove(queue);
        if (!usedIoQueues) {
            waitForPredecessors();
        }
        usedIoQueues = true;
        properties.onQueueAttached();
        Futures.always(queue.closed, Runnable::run, () -> ioQueues.remove(queueId));
        return true;
    }

    /** A host closes its I/O queues in every orderly disconnect, so that case is logged only at debug level. */
    @Override
    public void onQueueLost(int queueId, String reason, DisconnectKind kind) {
        if (!ending) {
            Level level = kind == DisconnectKind.CLOSED_BY_PEER ? Level.DEBUG : Level.INFO;
            log(level, " lost I/O queue " + queueId + ": " + Text.printable(reason));
        }
    }

    @Override
    public void fail(DisconnectReason cause, String reason) {
        end(Level.WARNING, cause, reason);
    }

    public void end(DisconnectReason cause, String reason) {
        end(routineLevel(), cause, reason);
    }

    private void end(Level level, DisconnectReason cause, String reason) {
        if (ending) {
            return;
        }
        ending = true;
        keepAliveTimer.cancel();
        try {
            boolean orderly = properties.isShutDown();
            String why = orderly ? "it shut down" : Text.printable(reason);
            log(level, " left: " + why);
            if (admitted) {
                hostHistory.onLeaving(this, orderly ? DisconnectReason.SHUTDOWN : cause, why);
            }
        } finally {
            adminQueue.end(reason);
            Futures.always(endIoQueues(reason), control, () -> {
                revokeQueues();
                if (admitted && !subsystem.isDiscovery()) {
                    budget.removeController(hostNqn);
                }
                listener.past.add(total());
                subsystem.remove(this);
                ended.complete(null);
            });
        }
    }

    CompletableFuture<Void> endIoQueues(String reason) {
        authenticating.keySet().forEach(queue -> queue.end(reason));
        authenticating.clear();
        searchForOrphans(ioQueues(), queue -> queue.endNow(reason));
        return Futures.all(ioQueues.values().stream().map(queue -> queue.closed));
    }

    /**
     * Treats the running writes of this host's other controllers as orphaned. The host may have restarted without
     * disconnecting, so that its old controller only seems alive. If that controller is alive after all, commands
     * merely wait for a few of its writes.
     */
    private void waitForPredecessors() {
        List<NvmQueuePair> queues = hostHistory.controllersLike(this).stream()
                .filter(other -> other != this && other.subsystem == subsystem)
                .flatMap(other -> other.ioQueues.values().stream())
                .toList();
        searchForOrphans(queues, NvmQueuePair::orphanWrites);
    }

    /**
     * Has each queue mark its orphaned writes on its own reactor. Until all have done so, the namespaces count one
     * extra orphan, so that no other poll group starts a command too early.
     */
    private void searchForOrphans(List<NvmQueuePair> queues, Consumer<NvmQueuePair> search) {
        if (queues.isEmpty()) {
            return;
        }
        List<OrphanedWrites> all = subsystem.namespaces().stream()
                .map(namespace -> namespace.orphans)
                .toList();
        all.forEach(OrphanedWrites::add);
        Futures.always(
                Futures.all(queues.stream().map(queue -> Futures.run(queue.reactor, () -> search.accept(queue)))),
                Runnable::run,
                () -> all.forEach(OrphanedWrites::remove));
    }

    private void log(Level level, String event) {
        listener.hostLog.event(level, this + event);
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
                + subsystemNqn + ", "
                + listener.endpoint().transport().label() + ")";
    }
}
