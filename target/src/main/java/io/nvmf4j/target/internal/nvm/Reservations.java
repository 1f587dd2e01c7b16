package io.nvmf4j.target.internal.nvm;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static java.util.concurrent.CompletableFuture.completedFuture;

import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.nvm.ReservationRequest;
import io.nvmf4j.proto.nvm.ReservationState;
import io.nvmf4j.proto.nvm.ReservationState.Change;
import io.nvmf4j.proto.nvm.ReservationStatus;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.state.ReservationFile;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One namespace's reservations. The control reactor owns it; poll groups call only {@link #allows} and {@link #check}.
 * Changes run one at a time, and a change that must persist takes effect only once it is stored. The futures never
 * fail.
 */
public final class Reservations {
    private static final System.Logger LOG = System.getLogger(Reservations.class.getPackageName());

    public final boolean offered;

    /** The identifier by which hosts know the namespace. */
    private final UUID name;

    private final boolean mayPersist;
    private final @Nullable ReservationFile file;
    private final Reactor control;
    private final Executor blocking;
    private volatile ReservationState state = ReservationState.EMPTY;
    private CompletableFuture<?> lastChange = Futures.done();
    private boolean storeFails;

    private Reservations(NamespaceSpec spec, @Nullable Path stateDirectory, Reactor control, Executor blocking) {
        NamespaceIds ids = spec.ids();
        this.name = ids.uuid() != null ? ids.uuid() : ids.nguid() != null ? ids.nguid() : spec.storage();
        this.offered = spec.policy().reservations();
        // Linux always asks for persistence. If the data ends with the target's process, reservations in memory last
        // just as long, and so count as persistent.
        boolean endsWithTarget = spec.backend() instanceof ChannelBackend own && own.endsWithProcess();
        this.file = !offered || endsWithTarget || stateDirectory == null
                ? null
                : new ReservationFile(stateDirectory.resolve(name + ".reservations"));
        this.mayPersist = endsWithTarget || file != null;
        this.control = control;
        this.blocking = blocking;
    }

    /**
     * Returns the reservations of an earlier namespace with the same identifier and the same kind of persistence, or
     * else loads them. It may block.
     */
    static Reservations load(
            NamespaceSpec spec,
            List<Reservations> before,
            @Nullable Path stateDirectory,
            Reactor control,
            Executor blocking)
            throws IOException {
        Reservations fresh = new Reservations(spec, stateDirectory, control, blocking);
        for (Reservations old : before) {
            if (old.name.equals(fresh.name)
                    && old.offered == fresh.offered
                    && old.mayPersist == fresh.mayPersist
                    && Objects.equals(old.file, fresh.file)) {
                return old;
            }
        }
        if (fresh.file != null) {
            fresh.state = fresh.file.load();
        }
        return fresh;
    }

    /** Call it when their namespace is no longer served, and no other namespace has taken them over. */
    public void warnOfLoss(TargetNamespace namespace) {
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
    boolean allows(UUID hostId, boolean reading) {
        ReservationState now = state;
        return now.type() == ReservationState.NONE || now.allows(hostId, reading);
    }

    /** The Reservation Capabilities (RESCAP) field of Identify Namespace. */
    public int capabilities() {
        int persistence = mayPersist ? IdentifyNamespace.RESCAP_PERSISTENCE : 0;
        return offered ? IdentifyNamespace.RESCAP_ALL_TYPES | IdentifyNamespace.RESCAP_KEYS_AS_IN_1_3 | persistence : 0;
    }

    public ReservationState state() {
        return state;
    }

    /** Checks a reservation command, and sets its {@code transferBytes}. Any thread may call it. */
    int check(NvmRequest request, int maxTransferBytes) {
        Command command = request.slot.command;
        if (!offered) {
            return Status.INVALID_OPCODE | DO_NOT_RETRY;
        } else if (command.opcode() != Opcode.RESERVATION_REPORT) {
            request.transferBytes = ReservationRequest.dataBytes(command.opcode());
            return Status.SUCCESS;
        } else if (!ReservationStatus.isExtended(command)) {
            return Status.HOST_ID_INCONSISTENT | DO_NOT_RETRY;
        } else if (ReservationStatus.lengthBytes(command) > maxTransferBytes) {
            return Status.INVALID_FIELD | DO_NOT_RETRY;
        }
        request.transferBytes = (int) ReservationStatus.lengthBytes(command);
        return Status.SUCCESS;
    }

    /**
     * Applies a Register, Acquire or Release after the changes before it, and returns its status.
     *
     * @param command the command that asked, which an earlier Preempt and Abort may hit while it waits for its turn
     * @param announce notifies the affected hosts and aborts their commands. The next change waits for it, so that a
     *     preempted host's change finds itself aborted.
     */
    public CompletableFuture<Integer> apply(
            ReservationRequest request,
            NvmRequest command,
            NvmController sender,
            Function<Change, CompletableFuture<Void>> announce) {
        if (sender.hostId().equals(new UUID(0, 0))) { // All hosts without an identifier would count as one.
            return completedFuture(Status.HOST_ID_NOT_INITIALIZED);
        } else if (request.persistence() == ReservationRequest.PERSIST && !mayPersist) {
            return completedFuture(Status.INVALID_FIELD);
        }
        CompletableFuture<Integer> announced = afterEarlierChanges(
                        sender,
                        () -> command.aborted
                                ? new Change(Status.PREEMPTED_AND_ABORTED, state, Map.of())
                                : state.apply(request, sender.hostId()))
                .thenCompose(change -> announce.apply(change).thenApply(_ -> change.status()));
        lastChange = announced;
        return announced;
    }

    /** Sets Persist Through Power Loss (PTPL), and returns the status. */
    public CompletableFuture<Integer> setPersistent(boolean persists, NvmController sender) {
        if (persists && !mayPersist) {
            return completedFuture(Status.FEATURE_NOT_CHANGEABLE);
        }
        return afterEarlierChanges(sender, () -> new Change(Status.SUCCESS, state.withPersistence(persists), Map.of()))
                .thenApply(Change::status);
    }

    /** The future completes on the control reactor. */
    private CompletableFuture<Change> afterEarlierChanges(NvmController sender, Supplier<Change> decision) {
        CompletableFuture<Change> done = lastChange.thenComposeAsync(_ -> decide(sender, decision), control);
        lastChange = done;
        return done;
    }

    /** The sender's controller may have ended or timed out while the change waited for its turn. */
    private CompletableFuture<Change> decide(NvmController sender, Supplier<Change> decision) {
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
}
