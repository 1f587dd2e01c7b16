package io.nvmf4j.target.internal.fabrics;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.machine.IwarpPorts;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.internal.admin.AdminQueuePair;
import io.nvmf4j.target.internal.controller.Registry;
import io.nvmf4j.target.internal.controller.TargetListener;
import io.nvmf4j.target.internal.nvm.NvmQueuePair;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.queue.PollGroup;
import io.nvmf4j.target.internal.queue.PollGroupChooser;
import io.nvmf4j.target.internal.queue.QueuePair;
import io.nvmf4j.target.internal.sizing.QueueBudget;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Keeps one {@link TargetListener} bound to its address, and gives each connection that arrives there a queue pair on a poll
 * group. The control reactor owns it.
 */
public final class ListenerAcceptor implements Acceptor {
    private static final System.Logger LOG = System.getLogger(ListenerAcceptor.class.getPackageName());
    private static final Duration RETRY_DELAY = Duration.ofSeconds(1);

    final TargetListener listener;
    final ConnectHandler connectHandler;

    private final Registry registry;
    private final Transport transport;
    private final Reactor control;
    private final Set<QueuePair<?>> queues = new LinkedHashSet<>();

    /** The admitted requests for which the device had no room, until their queues have closed. */
    private final Set<Request> metFullDevice = new HashSet<>();

    private final Timer retry;
    private @Nullable TransportListener bound;

    /** The last attempt to start or to stop listening. It never fails. */
    private CompletableFuture<Void> settled = Futures.done();

    private boolean accepting;
    private boolean closed;

    public ListenerAcceptor(
            TargetListener listener, Transport transport, Registry registry, ConnectHandler connectHandler) {
        this.listener = listener;
        this.transport = transport;
        this.registry = registry;
        this.connectHandler = connectHandler;
        this.control = registry.controlGroup.reactor;
        this.retry = control.timer(this::listenAgain);
    }

    boolean isAccepting() {
        return accepting;
    }

    /** Makes one attempt to listen. It resolves the host name each time, since the name may be what was missing. */
    public CompletableFuture<Void> listen() {
        Endpoint wanted = listener.endpoint();
        Platform platform = registry.platform;
        CompletableFuture<Void> listening = Futures.call(platform.blocking(), () -> {
                    if (transport.pinsMemory()) {
                        registry.sizing.requirePinnable();
                    }
                    return platform.resolve(wanted.host());
                })
                .thenComposeAsync(resolved -> bind(new InetSocketAddress(resolved, wanted.port())), control)
                .thenAcceptAsync(this::onBound, control);
        settled = listening.exceptionally(_ -> null);
        return listening;
    }

    private CompletableFuture<TransportListener> bind(InetSocketAddress local) {
        listener.onResolved(local.getAddress());
        registry.subsystems()
                .values()
                .forEach(subsystem -> listener.requireHostList(subsystem.spec(), listener.spec()));
        accepting = !closed;
        ListenerSpec spec = listener.spec();
        TransportListener.Settings settings = new TransportListener.Settings(
                local, spec.typeOfService(), registry.sizing.settings().rdma(spec.ackTimeout()));
        List<InetSocketAddress> others = registry.listeners().stream()
                .filter(other ->
                        other.endpoint().transport() != listener.endpoint().transport())
                .flatMap(other -> other.held().stream())
                .filter(other -> other.getPort() == local.getPort())
                .toList();
        boolean rdma = listener.endpoint().transport() == TransportType.RDMA;
        return Futures.call(registry.platform.blocking(), () -> {
            for (InetSocketAddress other : others) {
                requireApart(rdma ? local : other, rdma ? other : local);
            }
            return transport.listen(registry.platform, control, settings, this);
        });
    }

    /** The kernel may let both listeners bind, as it does not know an iWARP adapter's ports. It may block. */
    private void requireApart(InetSocketAddress rdma, InetSocketAddress tcp) throws IOException {
        Optional<RdmaSysfs> sysfs =
                registry.platform.transport(TransportType.RDMA).sysfs();
        Optional<Diagnosis> clash =
                sysfs.isEmpty() ? Optional.empty() : new IwarpPorts(sysfs.get()).checkPair(rdma, tcp);
        if (clash.isPresent()) {
            throw Transport.listenFailure(
                    clash.get().message(), Errno.EADDRINUSE, clash.get().failure());
        }
    }

    private void onBound(TransportListener opened) {
        bound = opened;
        listener.onBound(opened.address().getPort());
        if (accepting) {
            listener.setProblem(null);
        }
        registry.onChanged();
    }

    /** Records why an attempt to listen failed, and schedules the next. */
    public void waitAfter(Throwable failure) {
        String reason = Futures.cause(failure) instanceof IllegalArgumentException misconfigured
                ? String.valueOf(misconfigured.getMessage())
                : Futures.message(failure);
        if (!listener.problem().equals(Optional.of(reason)) && !closed) {
            LOG.log(Level.WARNING, "waiting for " + listener.endpoint() + ": " + reason);
        }
        listener.setProblem(reason);
        retryLater();
    }

    @Override
    public Decision admit(Request request) {
        boolean admin = request.queueId() == 0;
        if (!accepting) {
            return new Refused("the target is stopping");
        }
        InetAddress peer = request.remote().getAddress();
        QueueBudget budget = listener.budgets.of(request.device());
        if (!budget.tryOpen(peer, admin)) {
            String reason = budget.shortage(peer);
            onRejected(request.remote(), reason);
            return new Refused(reason);
        }
        int entries = Math.min(request.entries(), budget.maxEntries);
        PollGroup pollGroup =
                admin ? registry.controlGroup : PollGroupChooser.choose(registry.pollGroups, request.device());
        QueuePair.Setup setup = new QueuePair.Setup(
                this,
                request,
                entries,
                pollGroup,
                transport.pinsMemory(),
                control,
                queue -> new ConnectHandshake(queue, this));
        QueuePair<?> queue = admin
                ? new AdminQueuePair(setup, registry)
                : new NvmQueuePair(setup, registry.sizing.maxTransferBytes());
        queues.add(queue);
        pollGroup.queueCount++;
        // The room is freed when the queue is evicted or has closed, whichever comes first.
        CompletableFuture<Void> roomIsFree = new CompletableFuture<>();
        Futures.always(roomIsFree, Runnable::run, () -> budget.close(peer, admin));
        budget.evictable.add(queue, control.nowNanos(), () -> roomIsFree.complete(null));
        Futures.always(queue.closed, Runnable::run, () -> {
            queues.remove(queue);
            pollGroup.queueCount--;
            budget.evictable.remove(queue);
            roomIsFree.complete(null);
            if (metFullDevice.remove(request)) {
                budget.onDeviceFull();
            }
        });
        return new Admitted(
                pollGroup.reactor,
                pollGroup.memory.main,
                entries,
                budget.inCapsuleBytes,
                pollGroup.rdmaCounters,
                queue);
    }

    @Override
    public void onDeviceFull(Request request) {
        metFullDevice.add(request);
    }

    @Override
    public void onRejected(InetSocketAddress remote, String reason) {
        listener.onRejected(remote, reason);
    }

    @Override
    public void onListenerLost(String reason) {
        if (accepting) {
            LOG.log(Level.WARNING, "lost " + listener.endpoint() + ": " + reason + ". It listens again when it can");
            Futures.always(stopListening(reason), control, this::retryLater);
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
        Futures.always(settled, control, () -> {
            if (attempt.isCompletedExceptionally()) {
                waitAfter(attempt.exceptionNow());
            } else if (!closed) {
                LOG.log(Level.INFO, "listening on " + listener.endpoint());
            }
        });
    }

    /** Ends every queue, and then releases the address. */
    public CompletableFuture<Void> close(String reason) {
        closed = true;
        retry.cancel();
        listener.settleLog();
        return stopListening(reason);
    }

    private CompletableFuture<Void> stopListening(String reason) {
        accepting = false;
        listener.setProblem(reason);
        registry.controllers(listener).forEach(controller -> controller.end(DisconnectReason.REMOVED, reason));
        settled = settled.thenComposeAsync(_ -> release(reason), control);
        return settled;
    }

    private CompletableFuture<Void> release(String reason) {
        TransportListener old = bound;
        if (old == null) {
            return Futures.done();
        }
        bound = null;
        old.stopAccepting();
        queues.forEach(queue -> queue.end(reason));
        CompletableFuture<Void> released = new CompletableFuture<>();
        Futures.always(
                Futures.all(queues.stream().map(queue -> queue.closed)).thenComposeAsync(_ -> old.close(), control),
                control,
                () -> released.complete(null));
        return released;
    }
}
