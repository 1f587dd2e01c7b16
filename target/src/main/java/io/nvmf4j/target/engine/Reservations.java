package io.nvmf4j.target.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.IdentifyNamespace;
import io.nvmf4j.proto.NamespaceIds;
import io.nvmf4j.proto.ReservationLog;
import io.nvmf4j.proto.ReservationRequest;
import io.nvmf4j.proto.ReservationState;
import io.nvmf4j.proto.ReservationState.Change;
import io.nvmf4j.proto.ReservationStatus;
import io.nvmf4j.proto.Status;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One namespace's reservations. The control reactor owns it; lanes call only {@link #allows}. Changes run one at a time,
 * and one that must persist takes effect only once it is stored. The futures never fail.
 */
final class Reservations {
    private static final System.Logger LOG = System.getLogger(Reservations.class.getPackageName());

    final boolean offered;

    /** What hosts know the disk by. */
    private final UUID name;

    private final boolean mayPersist;
    private final @Nullable ReservationFile file;
    private final Reactor control;
    private final Executor blocking;
    private volatile ReservationState state;
    private CompletableFuture<?> lastChange = Futures.done();
    private boolean storeFails;

    private Reservations(
            UUID name, boolean offered, boolean mayPersist, @Nullable ReservationFile file, Registry registry)
            throws IOException {
        this.name = name;
        this.offered = offered;
        this.mayPersist = mayPersist;
        this.file = file;
        this.control = registry.controlLane.reactor;
        this.blocking = registry.platform.blocking();
        this.state = file != null ? file.load() : ReservationState.EMPTY;
    }

    /**
     * Takes over those of the namespace that hosts know by the same name, if they are kept in the same way, and else loads
     * them. It may block.
     */
    static Reservations load(
            NamespaceSpec spec, List<ServedNamespace> before, @Nullable Path stateDirectory, Registry registry)
            throws IOException {
        NamespaceIds ids = spec.ids();
        UUID name = ids.uuid() != null
                ? ids.uuid()
                : ids.nguid() != null ? ids.nguid() : DerivedIds.of("storage", spec.identity());
        boolean offered = spec.policy().reservations();
        // Linux always asks for persistence. Where the data dies with the target, memory keeps them as long as that.
        boolean endsWithTarget = spec.backend() instanceof ChannelBackend own && own.endsWithProcess();
        ReservationFile file = !offered || endsWithTarget || stateDirectory == null
                ? null
                : new ReservationFile(stateDirectory.resolve(name + ".reservations"));
        boolean mayPersist = endsWithTarget || file != null;
        for (ServedNamespace namespace : before) {
            Reservations old = namespace.sharing.reservations();
            if (old.name.equals(name)
                    && old.offered == offered
                    && old.mayPersist == mayPersist
                    && Objects.equals(old.file, file)) {
                return old;
            }
        }
        return new Reservations(name, offered, mayPersist, file, registry);
    }

    /** Their namespace is no longer served, and no other has taken them over. */
    void onLeftBehind(ServedNamespace namespace) {
        if (!state.keys().isEmpty()) {
            LOG.log(
                    Level.WARNING,
                    "the reservations of " + namespace + " are no longer in force, "
                            + (file != null && state.persistent()
                                    ? "but stay in " + file.path()
                                    : "and are gone: hosts must register and reserve again"));
        }
    }

    /** From any thread. */
    boolean allows(Controller controller, boolean reading) {
        ReservationState now = state;
        return now.type() == ReservationState.NONE || now.allows(controller.hostId, reading);
    }

    /** RESCAP. */
    int capabilities() {
        int persistence = mayPersist ? IdentifyNamespace.RESCAP_PERSISTENCE : 0;
        return offered ? IdentifyNamespace.RESCAP_ALL_TYPES | IdentifyNamespace.RESCAP_KEYS_AS_IN_1_3 | persistence : 0;
    }

    boolean isPersistent() {
        return state.persistent();
    }

    /** A host has one entry, with its newest controller, however many it has. */
    Reply report(ServedSubsystem subsystem) {
        List<Controller> controllers = subsystem.controllers();
        return Reply.of(ReservationStatus.of(
                        state,
                        host -> controllers.stream()
                                .filter(controller -> controller.hostId.equals(host) && controller.isReady())
                                .reduce((one, other) -> one.serial > other.serial ? one : other)
                                .map(controller -> controller.id)
                                .orElse(ReservationStatus.NO_CONTROLLER))
                .encode());
    }

    /**
     * @param gates those of the namespace that the command came to
     * @param aborted whether an earlier Preempt and Abort has hit the command
     */
    CompletableFuture<Reply> run(
            ReservationRequest request, Controller sender, int nsid, List<Gate> gates, BooleanSupplier aborted) {
        if (sender.hostId.equals(new UUID(0, 0))) { // All such hosts would count as one.
            return completedFuture(Reply.refuse(Status.HOST_ID_NOT_INITIALIZED));
        } else if (request.persistence() == ReservationRequest.PERSIST && !mayPersist) {
            return completedFuture(Reply.refuse(Status.INVALID_FIELD));
        }
        CompletableFuture<Change> decided = inTurn(
                sender,
                () -> aborted.getAsBoolean()
                        ? new Change(Status.PREEMPTED_AND_ABORTED, state, Map.of())
                        : state.apply(request, sender.hostId));
        CompletableFuture<Change> announced = decided.thenCompose(change -> {
            List<Controller> controllers = sender.subsystem.controllers();
            for (Controller controller : controllers) {
                Integer notice = change.notices().get(controller.hostId);
                if (notice != null) {
                    controller.events.reservationNotices.add(nsid, notice);
                }
            }
            return (aborts(request, change) ? abort(controllers, change) : Futures.done()).thenApply(_ -> change);
        });
        // The next change may be a victim's, and must find itself aborted. It need not wait for the storage.
        lastChange = announced;
        return announced.thenCompose(
                change -> (aborts(request, change) ? drain(gates) : Futures.done()).thenApply(_ -> replyTo(change)));
    }

    private static boolean aborts(ReservationRequest request, Change change) {
        return request.action() == ReservationRequest.Action.PREEMPT_AND_ABORT && change.status() == Status.SUCCESS;
    }

    CompletableFuture<Reply> setPersistent(boolean persists, Controller sender) {
        if (persists && !mayPersist) {
            return completedFuture(Reply.refuse(Status.FEATURE_NOT_CHANGEABLE));
        }
        return inTurn(sender, () -> new Change(Status.SUCCESS, state.withPersistence(persists), Map.of()))
                .thenApply(Reservations::replyTo);
    }

    private static Reply replyTo(Change change) {
        return change.status() == Status.SUCCESS ? Reply.OK : Reply.refuse(change.status());
    }

    /** The future completes on the control reactor. */
    private CompletableFuture<Change> inTurn(Controller sender, Supplier<Change> decision) {
        CompletableFuture<Change> done = lastChange.thenComposeAsync(_ -> decide(sender, decision), control);
        lastChange = done;
        return done;
    }

    /** The sender may have been shut out while it waited for its turn. */
    private CompletableFuture<Change> decide(Controller sender, Supplier<Change> decision) {
        if (!sender.mayWrite(control.clock().nanoTime())) {
            return completedFuture(new Change(Status.KEEP_ALIVE_EXPIRED, state, Map.of()));
        } else if (sender.isEnding()) {
            return completedFuture(new Change(Status.ABORTED_QUEUE_DELETED, state, Map.of()));
        }
        return commit(decision.get());
    }

    private CompletableFuture<Change> commit(Change change) {
        ReservationState before = state;
        ReservationState after = change.state();
        ReservationFile store = file;
        if (store == null || after.equals(before) || !(before.persistent() || after.persistent())) {
            state = after;
            return completedFuture(change);
        }
        return Futures.run(blocking, () -> replace(store, before, after))
                .handleAsync(
                        (_, failure) -> {
                            if (failure != null && !storeFails) {
                                LOG.log(
                                        Level.ERROR,
                                        "cannot store reservations in " + store.path() + " ("
                                                + Futures.message(failure)
                                                + "): they cannot be changed until that directory is writable");
                            }
                            storeFails = failure != null;
                            state = storeFails ? before : after;
                            return storeFails ? new Change(Status.INTERNAL_ERROR, before, Map.of()) : change;
                        },
                        control);
    }

    private static void replace(ReservationFile file, ReservationState before, ReservationState after)
            throws IOException {
        try {
            file.store(after);
        } catch (IOException e) {
            try {
                file.store(before); // The failure may have come after the rename.
            } catch (IOException again) {
                e.addSuppressed(again);
            }
            throw e;
        }
    }

    /** Completes once no command that a preempted host has sent so far can take another step. */
    private CompletableFuture<Void> abort(List<Controller> controllers, Change change) {
        return Futures.all(controllers.stream()
                .filter(controller ->
                        change.notices().getOrDefault(controller.hostId, 0) == ReservationLog.REGISTRATION_PREEMPTED)
                .flatMap(controller -> controller.ioQueues().stream())
                .map(queue -> Futures.run(queue.lane.reactor, () -> queue.abortCommandsUnder(this))));
    }

    /** Completes once the writes that the storage has now are over. */
    private static CompletableFuture<Void> drain(List<Gate> gates) {
        return Futures.all(gates.stream().map(gate -> {
            CompletableFuture<Void> drained = new CompletableFuture<>();
            gate.lane.reactor.execute(() -> gate.await(new Gate.Barrier(() -> drained.complete(null))));
            return drained;
        }));
    }
}
