package io.nvmf4j.target.engine;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.Listener;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.AnaLog;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.Text;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A listening address, with the queues that came through it. The control reactor owns it; lanes call only {@link
 * #anaState} and {@link #control}.
 */
final class Port implements Acceptor {
    private static final System.Logger LOG = System.getLogger(Port.class.getPackageName());
    private static final Duration RETRY_DELAY = Duration.ofSeconds(1);

    final int id;
    final QueueBudget budget;

    private final Registry registry;
    private final Connector connector;
    private final Transport transport;
    private final InetAddress address;
    private final Set<ServedQueue> queues = new LinkedHashSet<>();
    private final Timer retry;
    private final RefusalLevels refusals = new RefusalLevels();
    private Endpoint endpoint;
    private volatile byte[] anaStates = new byte[Limits.MAX_ANA_GROUP + 1];
    private @Nullable Listener listener;

    /** The last attempt to listen or to stop. It never fails. */
    private CompletableFuture<?> settled = Futures.DONE;

    private boolean accepting;
    private boolean closed;

    Port(
            int id,
            Endpoint endpoint,
            InetAddress address,
            Transport transport,
            QueueBudget budget,
            Registry registry,
            Connector connector) {
        this.id = id;
        this.endpoint = endpoint;
        this.address = address;
        this.transport = transport;
        this.budget = budget;
        this.registry = registry;
        this.connector = connector;
        this.retry = control().timer(this::listenAgain);
        Arrays.fill(anaStates, (byte) AnaLog.OPTIMIZED);
    }

    /** With the real port, once it listens. */
    Endpoint endpoint() {
        return endpoint;
    }

    InetAddress address() {
        return address;
    }

    boolean isLoopback() {
        return address.isLoopbackAddress();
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
        anaStates = states;
    }

    CompletableFuture<Void> listen() {
        InetSocketAddress local = new InetSocketAddress(address, endpoint.port());
        accepting = true;
        CompletableFuture<Void> listening = Futures.call(
                        registry.platform.blocking(), () -> transport.listen(registry.platform, control(), local, this))
                .thenAcceptAsync(
                        bound -> {
                            listener = bound;
                            endpoint = new Endpoint(
                                    endpoint.transport(),
                                    endpoint.host(),
                                    bound.address().getPort());
                        },
                        control());
        settled = listening.handle((_, _) -> true);
        return listening;
    }

    @Override
    public Decision admit(Request request) {
        boolean admin = request.queueId() == 0;
        if (!accepting) {
            return new Refused("the target is stopping");
        }
        if (!(admin ? budget.tryOpenAdminQueue() : budget.tryOpenIoQueue())) {
            String reason = "all " + budget.capacity + " queues are taken: disconnect a host, or raise the limit"
                    + (transport.pinsMemory() ? " or the memlock limit" : "");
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
        Futures.always(queue.closed, Runnable::run, () -> {
            queues.remove(queue);
            lane.queueCount--;
            if (admin) {
                budget.closeAdminQueue();
            } else {
                budget.closeIoQueue();
            }
        });
        return new Admitted(lane.reactor, lane.pool.region, entries, Sizing.IN_CAPSULE_BYTES, queue);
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
        LOG.log(refusals.of(message, control().nowNanos()), message);
    }

    @Override
    public void onListenerLost(String reason) {
        if (accepting) {
            LOG.log(Level.WARNING, "lost " + endpoint + ": " + reason + ". It listens again when it can");
            Futures.always(stopListening(reason), control(), this::retryLater);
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
                retryLater();
            } else {
                LOG.log(Level.INFO, "listening on " + endpoint + " again");
            }
        });
    }

    /** Ends every queue, and then releases the address. */
    CompletableFuture<?> close(String reason) {
        closed = true;
        retry.cancel();
        return stopListening(reason);
    }

    private CompletableFuture<?> stopListening(String reason) {
        accepting = false;
        settled = settled.thenComposeAsync(_ -> release(reason), control());
        return settled;
    }

    private CompletableFuture<Void> release(String reason) {
        Listener bound = listener;
        if (bound == null) {
            return Futures.DONE;
        }
        listener = null;
        bound.stopAccepting();
        registry.controllers()
                .filter(controller -> controller.port == this)
                .forEach(controller -> controller.end(reason));
        queues.forEach(queue -> queue.end(reason));
        CompletableFuture<Void> released = new CompletableFuture<>();
        Futures.always(
                Futures.all(queues.stream().map(queue -> queue.closed)).thenComposeAsync(_ -> bound.close(), control()),
                control(),
                () -> released.complete(null));
        return released;
    }
}
