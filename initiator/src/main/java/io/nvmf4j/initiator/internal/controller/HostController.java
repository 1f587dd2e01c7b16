package io.nvmf4j.initiator.internal.controller;

import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Deadline;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.IdentifiedController;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.Property;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The host's end of one controller: its transport session, admin queue and keep-alive. It connects once, so a reconnect
 * makes a new one. The control reactor owns it.
 */
public final class HostController {
    /** The offset in {@link #region} of the Connect data for I/O queues. The admin queue's Connect data is at 0. */
    public static final int IO_CONNECT_OFFSET = ConnectData.BYTES;

    /** A connection that is lost only this long after a command was probably waiting for retransmissions. */
    private static final Duration STALL = Duration.ofSeconds(1);

    /** The host's own work during authentication. */
    public static final String COMPUTING = "preparing its answer for authentication";

    private static final Duration POLL_PERIOD = Duration.ofMillis(2);
    private static final Duration SHUTDOWN_TIMEOUT = Duration.ofSeconds(2);
    private static final Duration RESET_TIMEOUT = Duration.ofSeconds(1);
    private static final int DISABLED = Property.CC_ENTRY_SIZES;
    private static final int ENABLED = Property.CC_ENTRY_SIZES | Property.CC_ENABLE;

    public final NvmeUri uri;
    public final String nqn;
    public final Options options;
    final Platform platform;
    final Reactor control;
    public final Region region;
    public final HostAdminQueue admin;

    /** Completes when the target can no longer reach our memory. If it fails, that memory must never be freed. */
    public final CompletableFuture<Void> closed = new CompletableFuture<>();

    private final Consumer<String> onLost;
    private final KeepAlive keepAlive;
    private @Nullable HostSession session;
    private HostSecrets secrets = HostSecrets.NONE;
    private boolean closing;
    private boolean computing;
    private Runnable onPortChanged = () -> {};
    private @Nullable String portFault;
    private int regionUsers = 1;
    private int controllerId;
    private long capabilities;
    private @Nullable IdentifiedController info;
    private MemorySegment commandSet = MemorySegment.NULL;
    private int queueCount;
    private Duration targetKeepAliveTimeout = Duration.ZERO;

    /** {@code onLost} is told why the admin queue failed, perhaps more than once, but never after {@link #close}. */
    public HostController(Platform platform, Reactor control, NvmeUri uri, Options options, Consumer<String> onLost)
            throws IOException {
        this.uri = uri;
        this.nqn = Objects.requireNonNull(uri.nqn());
        this.options = options;
        this.platform = platform;
        this.control = control;
        this.onLost = onLost;
        this.region = Region.allocate(HostAdminQueue.REGION_BYTES);
        this.admin = new HostAdminQueue(region, this::onAdminLost);
        this.keepAlive = new KeepAlive(
                control,
                admin,
                options.keepAliveTimeout(),
                failure -> onAdminLost("keep-alive failed: " + Futures.message(failure)));
    }

    /** Connects, enables and identifies the controller. The caller closes the connection, also after a failure. */
    public CompletableFuture<IdentifiedController> open() {
        return readSecrets()
                .thenCompose(_ -> ownStage("resolving the address", () -> offload(this::resolve)))
                .thenCompose(settings -> transportStage("opening the connection", () -> connect(settings)))
                .thenCompose(_ -> ownStage("registering memory", () -> register(region)))
                .thenCompose(_ -> stage("connecting the admin queue", this::sendConnect))
                .thenCompose(demanded -> largeMessageStage("authenticating", () -> authenticate(demanded)))
                .thenCompose(_ -> stage("enabling the controller", this::enable))
                .thenCompose(_ -> largeMessageStage("identifying the controller", this::identify));
    }

    IdentifiedController info() {
        return Objects.requireNonNull(info);
    }

    public HostSession session() {
        return Objects.requireNonNull(session);
    }

    HostSecrets secrets() {
        return secrets;
    }

    public boolean isClosing() {
        return closing;
    }

    /** Sets what runs when {@link #portFault} has changed. */
    public void watchPort(Runnable onChange) {
        onPortChanged = onChange;
    }

    /** What the transport said when this host's port went down. Null while the port is up. */
    public @Nullable String portFault() {
        return portFault;
    }

    /** Succeeds when the controller has answered a harmless command. Only keep-alive bounds the wait. */
    public CompletableFuture<Long> probe() {
        return admin.call(command -> Fabrics.propertyGet(command, Property.CSTS));
    }

    /** A step that waits for admin commands. Any failure is a {@link ConnectFailedException} that names the stage. */
    public <T> CompletableFuture<T> stage(String name, Callable<CompletableFuture<T>> step) {
        return stage(name, options.connectTimeout(), step);
    }

    private <T> CompletableFuture<T> stage(String name, Duration timeout, Callable<CompletableFuture<T>> step) {
        return timedStage(name, timeout, () -> computing ? COMPUTING : null, step, (cause, _) -> cause);
    }

    /** A stage of the host's own work. If it also waits for the target, that wait has a deadline of its own. */
    public <T> CompletableFuture<T> ownStage(String name, Callable<CompletableFuture<T>> step) {
        return timedStage(name, options.connectTimeout(), () -> name, step, (cause, _) -> cause);
    }

    /** A stage in which the transport opens a connection, under the transport's deadline. */
    public <T> CompletableFuture<T> transportStage(String name, Callable<CompletableFuture<T>> step) {
        return attempt(step).exceptionallyCompose(thrown -> failedFuture(failure(name, Futures.cause(thrown))));
    }

    /** A stage whose commands a target may lack. It succeeds if the target answers with an error status. */
    CompletableFuture<Void> optionalStage(String name, Callable<CompletableFuture<Void>> step) {
        return stage(name, () -> RefusedException.ifRefused(step.call(), Futures::done));
    }

    /** A stage that may carry the first message of several KiB. If it stalls, the network's MTU is the likely cause. */
    private <T> CompletableFuture<T> largeMessageStage(String name, Callable<CompletableFuture<T>> step) {
        return timedStage(name, options.connectTimeout(), () -> computing ? COMPUTING : null, step, this::explainStall);
    }

    private Throwable explainStall(Throwable cause, long waitedNanos) {
        Optional<Diagnosis> known = Diagnosis.of(cause);
        boolean stalled = known.map(found -> found.cause() == FailureCause.NO_ANSWER)
                .orElse(!closing && admin.endReason() != null && waitedNanos >= STALL.toNanos());
        if (!stalled) {
            return cause;
        }
        String seen =
                known.map(Diagnosis::seen).orElse(Futures.message(cause)) + ", though smaller messages had passed";
        return Diagnosis.ofLargePackets(seen, uri.endpoint().host()).failure(cause);
    }

    /** Runs a step under a {@link Deadline}. {@code explain} gets a failure, and the nanoseconds that the target took. */
    private <T> CompletableFuture<T> timedStage(
            String name,
            Duration timeout,
            Supplier<@Nullable String> ownWork,
            Callable<CompletableFuture<T>> step,
            BiFunction<Throwable, Long, Throwable> explain) {
        CompletableFuture<T> outcome = new CompletableFuture<>();
        var deadline = new Deadline(
                control,
                ownWork,
                () -> outcome.completeExceptionally(noAnswer(timeout)),
                outcome::completeExceptionally);
        deadline.start(timeout);
        CompletableFuture<T> running = attempt(step);
        Futures.when(running, cause -> {
            if (cause == null) {
                outcome.complete(running.resultNow());
            } else {
                outcome.completeExceptionally(cause);
            }
        });
        return Futures.ended(outcome).thenCompose(_ -> {
            deadline.cancel();
            keepAlive.onWaited(deadline.waitedNanos());
            return outcome.isCompletedExceptionally()
                    ? failedFuture(failure(name, explain.apply(outcome.exceptionNow(), deadline.waitedNanos())))
                    : outcome;
        });
    }

    private <T> CompletableFuture<T> attempt(Callable<CompletableFuture<T>> step) {
        return closing ? failedFuture(new IOException("the connection was closed")) : Futures.attempt(step);
    }

    public static IOException noAnswer(Duration timeout) {
        return FailureCause.NO_ANSWER.failure(
                "no answer within " + Text.duration(timeout), "check the network, and that the target is running");
    }

    /** Why the controller was lost, and that it was the host's doing if it had missed its keep-alive. */
    public String explainLoss(String reason) {
        return keepAlive.explainLoss(reason).map(Diagnosis::message).orElse(reason);
    }

    public ConnectFailedException failure(String stage, Throwable seen) {
        if (seen instanceof ConnectFailedException inner) {
            return inner;
        }
        Throwable cause = Optional.ofNullable(admin.endReason())
                .flatMap(keepAlive::explainLoss)
                .<Throwable>map(missed -> missed.failure(seen))
                .orElse(seen);
        var failure = new ConnectFailedException(
                uri + ": " + stage + " failed: " + Futures.message(cause), stage, RefusedException.statusCodeOf(cause));
        failure.initCause(cause);
        return failure;
    }

    /** Reads the keep-alive timeout in force, since a target may raise it. If the target refuses, ours is assumed. */
    public CompletableFuture<Void> readKeepAliveTimeout() {
        if (options.keepAliveTimeout().isZero()) {
            return Futures.done();
        }
        return optionalStage(
                "reading the keep-alive timeout",
                () -> admin.call(command -> Admin.getFeature(command, Admin.FEATURE_KEEP_ALIVE))
                        .thenAccept(millis -> targetKeepAliveTimeout = Duration.ofMillis(millis & 0xFFFF_FFFFL)));
    }

    /** Reads the limits of the NVM Command Set, and asks for I/O queues. A target may grant fewer than we ask for. */
    public CompletableFuture<Void> prepareIo() {
        int wanted = options.ioQueues() + options.polledQueues();
        Consumer<Command> setFeatures =
                command -> Admin.setFeature(command, Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(wanted));
        return stage("identifying the controller", () -> new NamespaceScanner(this).commandSetLimits())
                .thenAccept(page -> commandSet = page)
                .thenCompose(_ -> stage("asking for I/O queues", () -> admin.call(setFeatures)))
                .thenAccept(granted -> queueCount = Math.min(wanted, Admin.decodeQueueCount(granted.intValue())));
    }

    /** Only after {@link #prepareIo}. */
    public DeviceGeometry geometryOf(IdentifiedNamespace namespace) {
        return DeviceGeometry.of(info(), commandSet, namespace);
    }

    int queueCount() {
        return queueCount;
    }

    /** The larger of the keep-alive timeout that we asked for and the one that the target reported. */
    public Duration keepAliveTimeoutInForce() {
        return Collections.max(List.of(options.keepAliveTimeout(), targetKeepAliveTimeout));
    }

    /** Succeeds if the controller confirms that it is reset, and so takes no more commands. */
    public CompletableFuture<Void> reset() {
        keepAlive.stop();
        return stage("resetting the controller", RESET_TIMEOUT, () -> configure(DISABLED, Property.CSTS_READY, 0));
    }

    /** Performs a normal controller shutdown (Base 2.2 section 3.6.2), and succeeds even if that does not work. */
    public CompletableFuture<Void> shutDown() {
        keepAlive.stop();
        int configuration = ENABLED | Property.CC_SHUTDOWN_NORMAL;
        Callable<CompletableFuture<Void>> shutdown =
                () -> configure(configuration, Property.CSTS_SHUTDOWN_MASK, Property.CSTS_SHUTDOWN_COMPLETE);
        return Futures.ended(stage("shutting down", SHUTDOWN_TIMEOUT, shutdown));
    }

    /** Aborts the connections of all queues. Idempotent. */
    public CompletableFuture<Void> close() {
        if (!closing) {
            closing = true;
            keepAlive.stop();
            CompletableFuture<Void> aborted = Futures.attempt(() -> {
                admin.end("the connection was closed");
                return session == null ? Futures.done() : session.close().thenCompose(_ -> admin.ended);
            });
            Futures.when(aborted, failure -> {
                if (failure == null) {
                    releaseRegion();
                }
                Futures.settle(closed, failure);
            });
        }
        return closed;
    }

    /** Closes for a caller that does not need the memory back, and so need not wait for a stuck device. */
    public CompletableFuture<Void> abandon() {
        return CleanUps.of(control).awaitBriefly(close());
    }

    /** Lets the target read and write a region. */
    public CompletableFuture<Void> register(Region data) {
        return Futures.attempt(() -> session().register(data));
    }

    /** Lets the target read a region. */
    public CompletableFuture<Void> registerReadOnly(Region data) {
        return Futures.attempt(() -> session().registerReadOnly(data));
    }

    /** Revokes the target's access to a region. If the controller is closing, its close does that. */
    public CompletableFuture<Void> unregister(Region unused) {
        return closing ? closed : session().unregister(unused);
    }

    /** Keeps the Connect data mapped until {@link #releaseRegion}, for an I/O queue that another thread owns. */
    public void retainRegion() {
        regionUsers++;
    }

    public void releaseRegion() {
        if (--regionUsers == 0) {
            region.free();
        }
    }

    private void onAdminLost(String reason) {
        keepAlive.onLost();
        onLost.accept(reason);
    }

    /** Runs work that may block on a set-up thread. The future completes on the control reactor. */
    private <T> CompletableFuture<T> offload(Callable<T> work) {
        return Futures.offload(platform.blocking(), control, work);
    }

    /** Runs the cryptography of a queue's authentication on a set-up thread. */
    <T> CompletableFuture<T> compute(int queueId, Callable<T> work) {
        if (queueId != 0) {
            return offload(work);
        }
        computing = true;
        return offload(work).whenComplete((_, _) -> computing = false);
    }

    private CompletableFuture<Void> readSecrets() {
        if (HostSecrets.Sources.of(options).host() == null) {
            return Futures.done();
        }
        return ownStage("reading the secrets", () -> offload(this::readAndTrySecrets))
                .thenAccept(read -> secrets = read);
    }

    private HostSecrets readAndTrySecrets() throws Exception {
        HostSecrets read = HostSecrets.read(options);
        HostAuthenticator.rehearse(read, platform.random());
        return read;
    }

    private HostSession.Settings resolve() throws IOException {
        InetAddress target = platform.resolve(uri.endpoint().host());
        String source = options.sourceAddress().orElse(null);
        return new HostSession.Settings(
                new InetSocketAddress(target, uri.endpoint().port()),
                source == null ? null : platform.resolve(source),
                options.typeOfService(),
                options.headerDigest(),
                options.dataDigest(),
                new RdmaSettings(options.ackTimeout().orElse(null), options.relaxedOrdering(), false));
    }

    private CompletableFuture<Void> connect(HostSession.Settings settings) throws IOException {
        HostSession opened = platform.transport(uri.endpoint().transport()).openSession(platform, control, settings);
        session = opened;
        opened.watchPort((up, reason) -> {
            portFault = up ? null : reason;
            onPortChanged.run();
        });
        var queue = new HostSession.QueueSettings(
                0, Fabrics.ADMIN_QUEUE_ENTRIES, ConnectData.ANY_CONTROLLER, 0, options.connectTimeout());
        return Futures.orUndo(Futures.attempt(() -> opened.connect(queue, control, admin)), () -> {
            Futures.complete(admin.ended);
            return Futures.done();
        });
    }

    /** Completes with whether the target demands authentication. */
    private CompletableFuture<Boolean> sendConnect() {
        writeConnectData(0, ConnectData.ANY_CONTROLLER);
        int keepAliveMillis = (int) options.keepAliveTimeout().toMillis();
        return admin.exchange(slot -> {
                    Fabrics.connect(slot.command, 0, admin.slotCount() + 1, keepAliveMillis, true);
                    slot.data.set(region, 0, ConnectData.BYTES);
                    keepAlive.onConnectSent();
                })
                .thenCompose(this::onConnected);
    }

    private CompletableFuture<Boolean> onConnected(Completion answer) {
        if (!Status.isSuccess(answer.status())) {
            return failedFuture(RefusedException.ofConnect(answer, 0, nqn, options));
        }
        if ((answer.result() & Fabrics.SECURE_CHANNEL_REQUIRED) != 0) {
            return failedFuture(RefusedException.permanent(
                    "the target demands TLS after authentication, which nvmf4j lacks: use a port without TLS"));
        }
        controllerId = (int) answer.result() & 0xFFFF;
        writeConnectData(IO_CONNECT_OFFSET, controllerId);
        return CompletableFuture.completedFuture((answer.result() & Fabrics.AUTHENTICATION_REQUIRED) != 0);
    }

    /** A false target could simply not ask, so that is an error. But no target authenticates the discovery NQN. */
    private CompletableFuture<Void> authenticate(boolean demanded) throws IOException {
        if (demanded) {
            return new HostAuthenticator(this, 0, admin).run();
        } else if (secrets.controller() != null && !nqn.equals(Nqn.DISCOVERY)) {
            throw FailureCause.WRONG_CONTROLLER_KEY
                    .seen(
                            "the target does not authenticate, so it cannot prove that it has the controller's secret",
                            "give it both keys for this host, or leave --dhchap-ctrl-secret out")
                    .failure();
        }
        return Futures.done();
    }

    private void writeConnectData(int offsetBytes, int controller) {
        new ConnectData(options.hostId(), controller, nqn, options.hostNqn())
                .writeTo(region.segment().asSlice(offsetBytes));
    }

    private CompletableFuture<Void> enable() {
        return admin.call(command -> Fabrics.propertyGet(command, Property.CAP))
                .thenCompose(value -> {
                    capabilities = value;
                    return configure(ENABLED, Property.CSTS_READY, Property.CSTS_READY);
                })
                .thenRun(keepAlive::onEnabled);
    }

    /** Writes Controller Configuration (CC), and waits until Controller Status (CSTS) has the wanted bits. */
    private CompletableFuture<Void> configure(int configuration, int mask, int wanted) {
        return admin.call(command -> Fabrics.propertySet(command, Property.CC, configuration))
                .thenCompose(_ -> pollStatus(mask, wanted));
    }

    private CompletableFuture<Void> pollStatus(int mask, int wanted) {
        return admin.call(command -> Fabrics.propertyGet(command, Property.CSTS))
                .thenCompose(status -> {
                    if ((status & Property.CSTS_FATAL) != 0) {
                        return failedFuture(
                                new IOException("the controller reports a fatal error: see the target's log"));
                    }
                    return (status & mask) == wanted
                            ? Futures.done()
                            : Futures.pause(control, POLL_PERIOD).thenCompose(_ -> pollStatus(mask, wanted));
                });
    }

    private CompletableFuture<IdentifiedController> identify() {
        return admin.read(Admin.IDENTIFY_BYTES, command -> Admin.identify(command, Admin.CNS_CONTROLLER, 0))
                .thenApply(page -> info = new IdentifiedController(uri, controllerId, capabilities, page, List.of()));
    }

    /** A failure's message without the address, for a report that already names the path. */
    public String reason(Throwable failure) {
        String message = Futures.message(failure);
        String prefix = uri + ": ";
        return message.startsWith(prefix) ? message.substring(prefix.length()) : message;
    }
}
