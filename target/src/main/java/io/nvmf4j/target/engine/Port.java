package io.nvmf4j.target.engine;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.jfr.FlightEvents.End;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.AnaLog;
import io.nvmf4j.proto.AsyncEvent;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.Nqn;
import io.nvmf4j.proto.NvmeUri;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.TargetStatus;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A listening address, with the queues that came through it. The control reactor owns it; lanes call only {@link
 * #anaState}, {@link #pinsMemory} and {@link #control}.
 */
final class Port implements Acceptor {
    private static final System.Logger LOG = System.getLogger(Port.class.getPackageName());
    private static final Duration RETRY_DELAY = Duration.ofSeconds(1);
    private static final int HOST_LINES_PER_MINUTE = 200;

    final QueueBudget budget;

    /** For hosts that come and go. */
    final QuietLog hostLog;

    /** Of the controllers that have ended. */
    final Tally past = new Tally();

    private final int defaultId;
    private final Registry registry;
    private final Connector connector;
    private final Transport transport;
    private final Set<ServedQueue> queues = new LinkedHashSet<>();
    private final Timer retry;
    private final QuietLog refusals;
    private ListenerSpec spec;
    private Endpoint endpoint;
    private volatile byte[] anaStates;
    private @Nullable InetAddress address;
    private @Nullable TransportListener listener;
    private String problem = "it is starting";
    private long refusalCount;
    private @Nullable String lastRefusal;

    /** The last attempt to listen or to stop. It never fails. */
    private CompletableFuture<Void> settled = Futures.done();

    private boolean accepting;
    private boolean closed;

    Port(
            int defaultId,
            ListenerSpec spec,
            Transport transport,
            QueueBudget budget,
            Registry registry,
            Connector connector) {
        this.defaultId = defaultId;
        this.spec = spec;
        this.endpoint = spec.endpoint();
        this.transport = transport;
        this.budget = budget;
        this.registry = registry;
        this.connector = connector;
        this.hostLog = new QuietLog(LOG::log, control().clock(), HOST_LINES_PER_MINUTE);
        this.refusals = new QuietLog(LOG::log, control().clock());
        this.retry = control().timer(this::listenAgain);
        this.anaStates = anaStatesOf(spec);
    }

    int id() {
        return spec.portId() == ListenerSpec.ANY_ID ? defaultId : spec.portId();
    }

    ListenerSpec spec() {
        return spec;
    }

    /** With the real port, once it listens. */
    Endpoint endpoint() {
        return endpoint;
    }

    /** Known once it has listened. */
    InetAddress address() {
        return Objects.requireNonNull(address);
    }

    boolean isLoopback() {
        return address != null && address.isLoopbackAddress();
    }

    boolean offers(String nqn) {
        return nqn.equals(Nqn.DISCOVERY) || spec.offers(nqn);
    }

    void requireHosts(SubsystemSpec subsystem, ListenerSpec wanted) {
        if (subsystem.access() == SubsystemSpec.Access.LOOPBACK
                && wanted.offers(subsystem.nqn())
                && address != null
                && !isLoopback()) {
            throw new IllegalArgumentException(endpoint + " is not on loopback, so " + subsystem.nqn()
                    + " must say who may connect: allow its hosts by NQN, or allow any host");
        }
    }

    boolean pinsMemory() {
        return transport.pinsMemory();
    }

    boolean isListening() {
        return accepting && listener != null;
    }

    boolean isAccepting() {
        return accepting;
    }

    Reactor control() {
        return registry.controlLane.reactor;
    }

    Connector connector() {
        return connector;
    }

    int anaState(int group) {
        return anaStates[group];
    }

    void setAnaState(int group, int state) {
        byte[] states = anaStates.clone();
        states[group] = (byte) state;
        setAnaStates(states);
    }

    private void setAnaStates(byte[] states) {
        if (!Arrays.equals(states, anaStates)) {
            anaStates = states;
            registry.onChanged();
            controllers()
                    .filter(controller -> !controller.subsystem.isDiscovery())
                    .forEach(controller -> controller.events.raise(AsyncEvent.ANA_CHANGED));
        }
    }

    private static byte[] anaStatesOf(ListenerSpec spec) {
        byte[] states = new byte[Limits.MAX_ANA_GROUP + 1];
        Arrays.fill(states, (byte) AnaLog.OPTIMIZED);
        spec.anaStates().forEach((group, state) -> states[group] = state.byteValue());
        return states;
    }

    /** The future completes when the hosts of the subsystems that it no longer offers have gone. */
    CompletableFuture<Void> update(ListenerSpec wanted) {
        registry.subsystems.values().forEach(subsystem -> requireHosts(subsystem.spec(), wanted));
        spec = wanted;
        setAnaStates(anaStatesOf(wanted));
        registry.onChanged();
        List<Controller> shutOut = controllers()
                .filter(controller -> !offers(controller.subsystem.spec().nqn()))
                .toList();
        shutOut.forEach(controller -> controller.end(Cause.REMOVED, "its listener no longer offers the subsystem"));
        return Futures.all(shutOut.stream().map(controller -> controller.ended));
    }

    /** One attempt. It looks the name up each time, since that too may be what comes late. */
    CompletableFuture<Void> listen() {
        Endpoint wanted = endpoint;
        Executor blocking = registry.platform.blocking();
        CompletableFuture<Void> listening = Futures.call(blocking, () -> {
                    if (transport.pinsMemory()) {
                        registry.sizing.requirePinnable(registry.platform.lockedMemory(), registry.lanes.size());
                    }
                    return registry.platform.resolve(wanted.host());
                })
                .thenComposeAsync(
                        resolved -> {
                            address = resolved;
                            registry.subsystems.values().forEach(subsystem -> requireHosts(subsystem.spec(), spec));
                            accepting = !closed;
                            InetSocketAddress local = new InetSocketAddress(resolved, wanted.port());
                            return Futures.call(
                                    blocking, () -> transport.listen(registry.platform, control(), local, this));
                        },
                        control())
                .thenAcceptAsync(
                        bound -> {
                            listener = bound;
                            endpoint = new Endpoint(
                                    wanted.transport(),
                                    wanted.host(),
                                    bound.address().getPort());
                            registry.onChanged();
                        },
                        control());
        settled = listening.exceptionally(_ -> null);
        return listening;
    }

    /** Notes why an attempt failed, and plans the next. */
    void waitAfter(Throwable failure) {
        String reason = Futures.message(failure);
        if (!reason.equals(problem) && !closed) {
            LOG.log(Level.WARNING, "waiting for " + endpoint + ": " + reason);
        }
        problem = reason;
        retryLater();
    }

    TargetStatus.ListenerStatus snapshot() {
        Tally total = new Tally().add(past);
        controllers().forEach(controller -> total.add(controller.total()));
        return new Snapshot.OfListener(
                uri(),
                isListening() ? Optional.empty() : Optional.of(problem),
                (int) controllers()
                        .filter(controller -> controller.isAdmitted() && !controller.isEnding())
                        .count(),
                refusalCount,
                Optional.ofNullable(lastRefusal),
                total.snapshot());
    }

    URI uri() {
        return new NvmeUri(endpoint, null, 0).toUri();
    }

    Visitors visitors() {
        return registry.visitors;
    }

    private Stream<Controller> controllers() {
        return registry.controllers().filter(controller -> controller.port == this);
    }

    @Override
    public Decision admit(Request request) {
        boolean admin = request.queueId() == 0;
        if (!accepting) {
            return new Refused("the target is stopping");
        }
        InetAddress peer = request.remote().getAddress();
        if (!takeRoom(peer, admin)) {
            String reason = budget.shortage(peer);
            onRejected(request.remote(), reason);
            return new Refused(reason);
        }
        int entries = Math.min(request.entries(), budget.maxEntries);
        Lane lane = admin ? registry.controlLane : leastLoadedLane();
        ServedQueue queue = admin
                ? new AdminQueue(lane, this, request, entries, registry)
                : new IoQueue(lane, this, request, entries, registry.sizing.maxTransferBytes());
        queues.add(queue);
        lane.queueCount++;
        CompletableFuture<Void> roomIsFree = new CompletableFuture<>();
        Futures.always(roomIsFree, Runnable::run, () -> {
            if (admin) {
                budget.closeAdminQueue(peer);
            } else {
                budget.closeIoQueue(peer);
            }
        });
        budget.unclaimed.add(queue, control().nowNanos(), () -> roomIsFree.complete(null));
        Futures.always(queue.closed, Runnable::run, () -> {
            queues.remove(queue);
            lane.queueCount--;
            budget.unclaimed.remove(queue);
            roomIsFree.complete(null);
        });
        return new Admitted(lane.reactor, lane.pool.region, entries, Sizing.IN_CAPSULE_BYTES, queue);
    }

    private boolean takeRoom(InetAddress peer, boolean admin) {
        while (!(admin ? budget.tryOpenAdminQueue(peer) : budget.tryOpenIoQueue(peer))) {
            if (budget.isAtItsQuota(peer, admin)
                    || !budget.unclaimed.endOldest(
                            admin && budget.isFullyPromised(), control().nowNanos())) {
                return false;
            }
        }
        return true;
    }

    private Lane leastLoadedLane() {
        return registry.lanes.stream()
                .min(Comparator.comparingInt(lane -> lane.queueCount))
                .orElseThrow();
    }

    @Override
    public void onRejected(InetSocketAddress remote, String reason) {
        String message =
                "refused " + remote.getAddress().getHostAddress() + " on " + endpoint + ": " + Text.printable(reason);
        refusalCount++;
        lastRefusal = message;
        refusals.problem(message);
        FlightEvents.connect(End.TARGET, Endpoint.hostOf(remote.getAddress())).finish(null, null, 0, reason);
    }

    @Override
    public void onListenerLost(String reason) {
        if (accepting) {
            LOG.log(Level.WARNING, "lost " + endpoint + ": " + reason + ". It listens again when it can");
            problem = reason;
            Futures.always(stopListening(reason), control(), this::retryLater);
            registry.onChanged();
        }
    }

    private void retryLater() {
        if (!closed) {
            retry.start(RETRY_DELAY);
        }
    }

    private void listenAgain() {
        CompletableFuture<Void> attempt = listen();
        Futures.always(settled, control(), () -> {
            if (attempt.isCompletedExceptionally()) {
                waitAfter(attempt.exceptionNow());
            } else if (!closed) {
                LOG.log(Level.INFO, "listening on " + endpoint);
            }
        });
    }

    /** Ends every queue, and then releases the address. */
    CompletableFuture<Void> close(String reason) {
        closed = true;
        retry.cancel();
        refusals.settle();
        return stopListening(reason);
    }

    private CompletableFuture<Void> stopListening(String reason) {
        accepting = false;
        controllers().forEach(controller -> controller.end(Cause.REMOVED, reason));
        settled = settled.thenComposeAsync(_ -> release(reason), control());
        return settled;
    }

    private CompletableFuture<Void> release(String reason) {
        TransportListener bound = listener;
        if (bound == null) {
            return Futures.done();
        }
        listener = null;
        bound.stopAccepting();
        queues.forEach(queue -> queue.end(reason));
        CompletableFuture<Void> released = new CompletableFuture<>();
        Futures.always(
                Futures.all(queues.stream().map(queue -> queue.closed)).thenComposeAsync(_ -> bound.close(), control()),
                control(),
                () -> released.complete(null));
        return released;
    }
}
