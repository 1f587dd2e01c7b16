package io.nvmf4j.rdma.host;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Deadline;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.proto.fabrics.RdmaPrivateData;
import io.nvmf4j.rdma.diagnosis.RdmaDiagnostics;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.QueuePairLayout;
import io.nvmf4j.rdma.queue.QueuePairResources;
import io.nvmf4j.rdma.queue.SerialExecutor;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * The host's side of connection set-up, and the connection manager's events afterwards. The control reactor owns it.
 * The {@link RdmaHostQueue} that it creates belongs to the queue's own reactor.
 */
final class ActiveConnection {
    private static final Duration STALE_PAUSE = Duration.ofMillis(10);
    private static final int MAX_REFUSED = 64;

    /** A refused queue pair is kept only if this much can still be locked, so that other connects have room too. */
    private static final long SPARE_LOCKED_BYTES = 1 << 20;

    private enum Stage {
        ADDRESS("resolving the address"),
        ROUTE("resolving the route"),
        HANDSHAKE("waiting for the target to accept"),
        STALE("pausing before another request"),
        FAILING("looking for the cause of a failure"),
        ESTABLISHED("connected"),
        ENDED("ended");

        final String description;

        Stage(String description) {
            this.description = description;
        }
    }

    private final RdmaSession session;
    private final Reactor control;
    private final HostSession.QueueSettings settings;
    private final Reactor owner;
    private final HostQueue.Handler handler;
    private final CompletableFuture<Void> connected = new CompletableFuture<>();
    private final Deadline deadline;
    private final Timer retry;

    /** The attempts that the target refused as stale, oldest first. See {@link #retryAfterStale}. */
    private final Queue<CmConnection> refused = new ArrayDeque<>();

    /** The current attempt. A retry replaces it, and the events and failures of earlier attempts are ignored. */
    private CmConnection connection;

    private Stage stage = Stage.ADDRESS;

    /** How much of the timeout had passed at the last refusal as stale, or -1 if there was none. */
    private long lastStaleNanos = -1;

    /** The steps that the set-up threads have yet to finish, oldest first. */
    private final Queue<String> ownWork = new ArrayDeque<>();

    /** Set while a step waits for the target: soft iWARP opens its TCP connection inside the call that connects. */
    private volatile boolean stepWaitsForTarget;

    /** The failure whose cause is being looked for. */
    private @Nullable IOException undiagnosed;

    /** Set on a set-up thread before the request is sent. */
    private volatile @Nullable QueuePairResources resources;

    /** Only the owner's thread touches it. */
    private @Nullable RdmaHostQueue queue;

    ActiveConnection(
            RdmaSession session, HostSession.QueueSettings settings, Reactor owner, HostQueue.Handler handler) {
        this.session = session;
        this.control = session.context.control();
        this.settings = settings;
        this.owner = owner;
        this.handler = handler;
        this.connection = new CmConnection(session.context);
        this.deadline = new Deadline(
                control, this::ownWork, this::onTimeout, stuck -> fail(Objects.requireNonNullElse(undiagnosed, stuck)));
        this.retry = control.timer(this::resolve);
    }

    CompletableFuture<Void> start() {
        deadline.start(settings.timeout());
        resolve();
        return connected;
    }

    /** Fails the pending connect, or else reports the loss to the queue. */
    void fail(String reason) {
        fail(new IOException(reason));
    }

    private void fail(IOException reason) {
        if (stage == Stage.ESTABLISHED) {
            owner.execute(() -> Objects.requireNonNull(queue)
                    .onLost(String.valueOf(reason.getMessage()), DisconnectKind.LINK_LOST));
        } else if (stage != Stage.ENDED) {
            endConnecting(Stage.ENDED);
            connection.steps.run(connection::release);
            session.forget(this);
            connected.completeExceptionally(new IOException(
                    "cannot connect to " + RdmaErrors.show(session.settings.target()) + " over RDMA: "
                            + reason.getMessage(),
                    reason));
        }
    }

    private void endConnecting(Stage next) {
        stage = next;
        deadline.cancel();
        retry.cancel();
        for (CmConnection attempt; (attempt = refused.poll()) != null; ) {
            attempt.steps.run(attempt::release);
        }
    }

    private @Nullable String ownWork() {
        if (stage == Stage.FAILING) {
            return stage.description;
        }
        if (session.isFetchingEvents()) {
            return "reading the RDMA device's connection events";
        }
        return stepWaitsForTarget ? null : ownWork.peek();
    }

    /** Refusals as stale are the cause only if they went on into the last quarter of the timeout. */
    private void onTimeout() {
        if (stage == Stage.STALE || lastStaleNanos >= settings.timeout().toNanos() / 4 * 3) {
            fail(RdmaErrors.rejection(CmEvent.REJECTED_STALE, new byte[0]).failure());
            return;
        }
        failWithNoAnswer(FailureCause.NO_ANSWER.seen(
                "timed out after " + settings.timeout().toMillis() + " ms " + stage.description,
                "check that the target runs, and that the network passes RDMA"));
    }

    private void failWithNoAnswer(Diagnosis seen) {
        diagnoseAndFail(
                seen.failure(),
                failure -> RdmaDiagnostics.explainNoAnswer(session.context.verbs(), session.settings, failure));
    }

    /** Diagnosing blocks. It does not use the connection's executor, because a step there may be stuck. */
    private void diagnoseAndFail(IOException failure, UnaryOperator<IOException> diagnose) {
        if (session.context.verbs().sysfs().isEmpty() || stage == Stage.ESTABLISHED || stage == Stage.ENDED) {
            fail(failure);
            return;
        }
        endConnecting(Stage.FAILING);
        undiagnosed = failure;
        deadline.start(settings.timeout());
        Step diagnosing = () -> {
            throw diagnose.apply(failure);
        };
        new SerialExecutor(session.context.platform().blocking())
                .run(diagnosing, control, found -> fail(Objects.requireNonNullElse(found, failure)));
    }

    /**
     * Disconnects without involving the queue's owner. A pending connect may be stuck in the kernel, so the future does
     * not wait for it.
     */
    CompletableFuture<Void> abort() {
        boolean established = stage == Stage.ESTABLISHED;
        fail(RdmaSession.CLOSED);
        return established ? connection.cut(control) : Futures.done();
    }

    private void resolve() {
        CmConnection attempt = connection;
        HostSession.Settings path = session.settings;
        stage = Stage.ADDRESS;
        step("opening the RDMA device", () -> {
            attempt.adopt(session.createId(event -> {
                if (attempt == connection) {
                    onEvent(event);
                }
            }));
            if (path.typeOfService() >= 0) {
                attempt.id().typeOfService(path.typeOfService());
            }
            try {
                attempt.id().resolveAddress(path.source(), path.target(), resolveMillis());
            } catch (ErrnoException e) {
                throw RdmaDiagnostics.explainResolve(
                        session.context.verbs(), path, RdmaErrors.resolveFailure(e.errno(), path.source()));
            }
        });
    }

    private void onEvent(CmEvent event) {
        CmConnection attempt = connection;
        switch (event.type()) {
            case ADDRESS_RESOLVED ->
                advance(
                        Stage.ADDRESS,
                        Stage.ROUTE,
                        "asking for a route",
                        () -> attempt.id().resolveRoute(resolveMillis()));
            case ROUTE_RESOLVED ->
                advance(Stage.ROUTE, Stage.HANDSHAKE, "creating a queue pair", () -> request(attempt));
            case ESTABLISHED -> onEstablished(event);
            case ADDRESS_ERROR, ROUTE_ERROR ->
                diagnoseAndFail(
                        RdmaErrors.resolveFailure(-event.status(), session.settings.source()),
                        failure -> RdmaDiagnostics.explainResolve(session.context.verbs(), session.settings, failure));
            case UNREACHABLE -> failWithNoAnswer(RdmaErrors.unreachable(event, "target"));
            case REJECTED -> onRejected(event);
            case CONNECT_REQUEST, CONNECT_ERROR, DISCONNECTED, DEVICE_REMOVAL, ADDRESS_CHANGE ->
                fail(RdmaErrors.disconnectReason(event, "target"));
        }
    }

    private void advance(Stage from, Stage to, String work, Step step) {
        if (stage == from) {
            stage = to;
            step(work, step);
        }
    }

    private void request(CmConnection attempt) throws IOException {
        RdmaDevice device = attempt.id().device();
        if (settings.queueId() == 0) {
            session.adminPort =
                    new HostSession.RdmaPort(device.name(), attempt.id().port());
        }
        attempt.observe(new DeviceObserver(attempt));
        resources = attempt.createQueuePair(
                device, session.memory.domain(device, attempt), QueuePairLayout.ofHost(settings.entries()), owner);
        int controllerId = settings.queueId() == 0 ? 0 : settings.controllerId();
        var request =
                new RdmaPrivateData.Request(settings.queueId(), settings.entries(), settings.entries(), controllerId);
        byte[] privateData = request.encode();
        stepWaitsForTarget = device.limits().vendorId() == RdmaDevice.Limits.SOFT_IWARP_VENDOR;
        try {
            attempt.connect(privateData, device.limits().responderResources());
        } catch (ErrnoException e) {
            throw RdmaErrors.rejection(-e.errno(), new byte[0]).failure(e);
        } finally {
            stepWaitsForTarget = false;
        }
    }

    private void onRejected(CmEvent event) {
        if (stage == Stage.HANDSHAKE && event.status() == CmEvent.REJECTED_STALE) {
            retryAfterStale();
        } else {
            fail(RdmaErrors.rejection(event.status(), event.privateData()).failure());
        }
    }

    /**
     * A target refuses a queue pair whose number it knows from an old connection, as after this host lost power, and it
     * forgets that connection only later. So the refused queue pair stays, and the device must choose another number.
     */
    private void retryAfterStale() {
        stage = Stage.STALE;
        lastStaleNanos = deadline.waitedNanos();
        refused.add(connection);
        connection = new CmConnection(session.context);
        long lockableBytes = session.context.platform().lockedMemory().availableBytes();
        if (refused.size() <= MAX_REFUSED && lockableBytes >= SPARE_LOCKED_BYTES) {
            retry.start(STALE_PAUSE);
            return;
        }
        CmConnection oldest = refused.remove();
        step(oldest, "destroying a queue pair", oldest::release, failure -> {
            if (failure != null) {
                fail(failure);
            } else if (stage == Stage.STALE) {
                retry.start(STALE_PAUSE);
            }
        });
    }

    /**
     * The owner posts receives only now. The target sends nothing unasked, and this way a failed connect leaves no
     * completions behind.
     */
    private void onEstablished(CmEvent event) {
        if (stage != Stage.HANDSHAKE) {
            return;
        }
        endConnecting(Stage.ESTABLISHED);
        CmConnection established = connection;
        int slotCount = Math.min(
                settings.entries() - 1,
                RdmaPrivateData.acceptedEntries(event.privateData()).orElse(Integer.MAX_VALUE));
        // In-capsule data on an admin queue is fatal to Linux's target.
        int inCapsuleBytes = settings.queueId() == 0 ? 0 : settings.inCapsuleBytes();
        Runnable onDestroyed = () -> control.execute(() -> session.forget(this));
        owner.execute(() -> {
            QueuePairResources created = Objects.requireNonNull(resources);
            queue = new RdmaHostQueue(
                    established, created, owner, handler, session.memory, slotCount, inCapsuleBytes, onDestroyed);
            handler.onOpened(queue);
            queue.start();
        });
        connected.complete(null);
    }

    /** Runs a step of the current attempt, whose failure ends the connect. */
    private void step(String work, Step step) {
        CmConnection attempt = connection;
        step(attempt, work, step, failure -> {
            if (failure != null && attempt == connection) {
                fail(failure);
            }
        });
    }

    private void step(CmConnection attempt, String work, Step step, Consumer<@Nullable IOException> outcome) {
        ownWork.add(work);
        attempt.steps.run(step, control, failure -> {
            ownWork.remove(work);
            outcome.accept(failure);
        });
    }

    /** Half of the timeout, so that the kernel reports its own reason before our deadline expires. */
    private int resolveMillis() {
        return Math.clamp(settings.timeout().toMillis() / 2, 1, Integer.MAX_VALUE);
    }

    private final class DeviceObserver implements CmConnection.Observer {
        private final CmConnection attempt;

        DeviceObserver(CmConnection attempt) {
            this.attempt = attempt;
        }

        /** The admin queue speaks for the session. */
        @Override
        public void onPortChanged(boolean up, String reason) {
            if (attempt == connection && settings.queueId() == 0 && !session.memory.isRevoked()) {
                session.portListener.onPortChanged(up, reason);
            }
        }

        @Override
        public void onFailed(String reason) {
            if (attempt == connection && stage != Stage.ESTABLISHED) {
                fail(reason);
            }
        }
    }
}
