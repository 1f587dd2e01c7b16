package io.nvmf4j.target.internal.queue;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.jfr.FlightEvents;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.target.internal.queue.TargetRequest.State;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * A submission queue and its completion queue, on any transport. It takes each command through the same steps: check,
 * get a buffer, fetch the data, execute, respond, release. Its teardown ends each command according to its {@link
 * State}. Its poll group's reactor owns it; other threads call only {@link #end}.
 */
public abstract class QueuePair<R extends TargetRequest> implements TargetQueue.Handler {
    /** The settings of a new connection. The listener is told if the queue fails before it has a controller. */
    public record Setup(
            Acceptor listener,
            Acceptor.Request origin,
            int capacity,
            PollGroup pollGroup,
            boolean pinsMemory,
            Reactor control,
            Function<QueuePair<?>, QueueHandshake> handshake) {}

    private static final int NO_FLOW_CONTROL = 0xFFFF;

    public final PollGroup pollGroup;
    public final BufferPool pool;
    public final Reactor reactor;
    public final Reactor control;
    public final Acceptor.Request origin;

    /** The most entries that a Connect may ask for. */
    public final int capacity;

    /** Completes on the control reactor, with the reason, once no command of this queue can reach storage or memory. */
    public final CompletableFuture<String> closed = new CompletableFuture<>();

    private final Acceptor listener;
    private final QueueHandshake handshake;
    private final TransferWatchdog.Transfers transfers;
    private BufferAccount account = new BufferAccount();
    private R[] requests;

    /** Null until a Connect has succeeded, and the queue has authenticated if it must. */
    private @Nullable QueueController controller;

    /**
     * The Connect or authentication command in progress. Only one is allowed, or a host that has not been admitted could
     * hold a buffer for each slot.
     */
    private @Nullable TargetRequest connecting;

    private @Nullable TargetQueue transport;
    private @Nullable String endReason;

    private boolean drained;
    private boolean destroyed;
    private int executing;
    private int queueId;
    private int entries;
    private int head;

    protected QueuePair(Setup setup, R[] noRequests) {
        this.listener = setup.listener;
        this.origin = setup.origin;
        this.capacity = setup.capacity;
        this.pollGroup = setup.pollGroup;
        this.control = setup.control;
        this.reactor = pollGroup.reactor;
        this.pool = setup.pinsMemory ? pollGroup.pool : pollGroup.unpinnedPool;
        this.transfers = pool.watchdog.new Transfers(this);
        this.entries = Math.max(capacity, 2);
        this.requests = noRequests;
        this.handshake = setup.handshake.apply(this);
    }

    protected abstract R newRequest(BufferPool.Share storageShare);

    /** Checks a command once the queue has a controller. Sets its {@code transferBytes}, and returns a status. */
    protected abstract int check(R request);

    /** Runs a checked command that has its data or its buffer. It leads to {@link #respond}, unless the queue ends. */
    protected abstract void execute(R request);

    /** Gets each new command with the status of its checks. It leads to {@link #proceed} or {@link #respond}. */
    protected void onChecked(R request, int status) {
        if (status == SUCCESS) {
            proceed(request);
        } else {
            respond(request, status, 0);
        }
    }

    /** Completes a command, and any other command whose result depends on it. */
    protected void answer(R request, int status) {
        respond(request, status, 0);
    }

    /** The queue is ending while this command is parked or executing. */
    protected void abandon(R request) {}

    /** The command is over, however it ended. */
    protected void onFinished(R request) {}

    @Override
    public final void onOpened(TargetQueue opened) {
        transport = opened;
        BufferPool.Share noStorage = new BufferPool.Share();
        requests = Arrays.copyOf(requests, opened.slotCount());
        Arrays.setAll(requests, _ -> newRequest(noStorage));
        handshake.onOpened();
        if (endReason != null) {
            opened.disconnect();
        }
    }

    @Override
    public final void onOpenFailed(String reason) {
        control.execute(() -> {
            listener.onRejected(origin.remote(), reason);
            closed.complete(reason);
        });
    }

    @Override
    public final void onCommand(Slot slot) {
        R request = requests[slot.index];
        if (request.slot != slot) {
            request.slot = slot;
        }
        try {
            if (FlightEvents.timesCommands() && controller != null && queueId != 0) {
                request.startWatch(controller.id(), queueId);
            }
            onChecked(request, admit(request));
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    /** Gets a checked command its buffer and its data, and runs it. */
    public final void proceed(TargetRequest request) {
        try {
            if (request.transferBytes == 0 || !request.slot.data.isEmpty()) {
                run(request);
            } else if (pool.acquire(account, request)) {
                onBuffer(request);
            } else {
                request.state = State.AWAITING_BUFFER;
            }
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    private int admit(R request) {
        Slot slot = request.slot;
        Command command = slot.command;
        request.transferBytes = 0;
        if (!command.usesSgl() || command.fuse() != 0 && (queueId == 0 || command.isFabrics())) {
            return Status.INVALID_FIELD | DO_NOT_RETRY;
        }
        if (slot.transportStatus != SUCCESS) {
            return slot.transportStatus;
        }
        int status = controller == null || Fabrics.isHandshake(command) ? handshake.check(request) : check(request);
        if (status != SUCCESS) {
            return status;
        }
        if (request.transferBytes != slot.describedBytes) {
            return Status.SGL_LENGTH_INVALID | DO_NOT_RETRY;
        }
        return slot.data.isEmpty() || command.sendsData() ? SUCCESS : Status.INVALID_FIELD | DO_NOT_RETRY;
    }

    public final void onBuffer(TargetRequest request) {
        try {
            if (request.slot.command.sendsData()) {
                transfers.begin(request, State.FETCHING);
                transport().fetch(request.slot);
            } else {
                run(request);
            }
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    @Override
    public final void onFetched(Slot slot) {
        R request = requests[slot.index];
        transfers.end(request);
        if (slot.transportStatus == SUCCESS) {
            run(request);
        } else {
            answer(request, slot.transportStatus);
        }
    }

    /** Executes a command that has its data, for the first time or after it was parked. */
    final void run(TargetRequest request) {
        try {
            request.state = State.IDLE;
            if (controller != null && request != connecting) {
                execute(typed(request));
            } else {
                handshake.execute(request);
            }
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    /** Lets the queue take that controller's commands. Until now it had a buffer account of its own. */
    protected final void onAttached(QueueController attached) {
        controller = attached;
        account = attached.account(pollGroup);
    }

    /** Whether it has joined a controller, and has authenticated if it must. */
    public final boolean isAttached() {
        return controller != null;
    }

    public final boolean isAdmin() {
        return origin.queueId() == 0;
    }

    /** A Connect has succeeded, although the queue may still have to authenticate. */
    public final void onConnected(Command connect) {
        queueId = Fabrics.queueId(connect);
        entries = Fabrics.queueEntries(connect);
        head = Fabrics.hasFlowControl(connect) ? 0 : NO_FLOW_CONTROL;
    }

    /** Makes this the handshake command in progress, or returns false if there is one already. */
    public final boolean beginHandshake(TargetRequest request) {
        if (connecting != null) {
            return false;
        }
        connecting = request;
        return true;
    }

    /** Completes an authentication command. The next may arrive before this one's data is reported as sent. */
    public final void endHandshake(TargetRequest request, Reply reply) {
        connecting = null;
        respond(request, reply);
    }

    /** Marks a command as executing. The queue is not destroyed until that command has been answered. */
    public final void beginExecuting(TargetRequest request) {
        request.state = State.EXECUTING;
        executing++;
    }

    public final void respond(TargetRequest request, Reply reply) {
        try {
            if (reply.status() == SUCCESS && !request.slot.command.sendsData() && request.transferBytes != 0) {
                request.fillBuffer(reply.data());
            }
            respond(request, reply.status(), reply.result());
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    /** Completes the command, with its buffer's data if it is a read that succeeded. */
    public final void respond(TargetRequest request, int status, long result) {
        if (request.state == State.EXECUTING) {
            request.state = State.IDLE;
            executing--;
        }
        if (endReason != null) {
            finish(request);
            closeIfIdle();
            return;
        }
        try {
            Slot slot = request.slot;
            if (head != NO_FLOW_CONTROL && ++head >= entries) {
                head = 0;
            }
            slot.completion.set(result, head, queueId, slot.command.id(), status);
            boolean withData = status == SUCCESS && request.transferBytes != 0 && !slot.command.sendsData();
            if (withData) {
                transfers.begin(request, State.SENDING);
            } else {
                finish(request);
            }
            transport().respond(slot, withData);
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    @Override
    public final void onSent(Slot slot) {
        R request = requests[slot.index];
        transfers.end(request);
        finish(request);
    }

    private void finish(TargetRequest request) {
        request.state = State.IDLE;
        if (request == connecting) {
            connecting = null;
        }
        if (request.watch != null) {
            Slot slot = request.slot;
            request.watch.stop(slot.command, endReason == null ? slot.completion.status() : FlightEvents.UNANSWERED);
        }
        pool.release(request);
        onFinished(typed(request));
    }

    /** Every request of this queue came from {@link #newRequest}. */
    @SuppressWarnings("unchecked")
    private R typed(TargetRequest request) {
        return (R) request;
    }

    /** A queue that has yet to authenticate has its own account, or any peer could make a controller look slow. */
    final BufferAccount account() {
        return account;
    }

    protected final R[] requests() {
        return requests;
    }

    public final boolean isEnding() {
        return endReason != null;
    }

    /** Starts the teardown, from any thread. */
    public final void end(String reason) {
        reactor.execute(() -> endNow(reason));
    }

    public final void endNow(String reason) {
        if (endReason != null) {
            return;
        }
        endReason = reason;
        if (transport != null) {
            transport.disconnect();
        }
        for (R request : requests) {
            switch (request.state) {
                case AWAITING_BUFFER -> {
                    pool.cancel(request);
                    finish(request);
                }
                case PARKED -> {
                    request.cancelWait();
                    abandon(request);
                    finish(request);
                }
                case EXECUTING -> abandon(request);
                case IDLE, FETCHING, SENDING -> {}
            }
        }
    }

    /** Ends this queue at once, and the rest of its controller as soon as the control reactor can. */
    public final void failController(DisconnectReason cause, String reason) {
        endNow(reason);
        QueueController owner = controller;
        control.execute(() -> {
            if (owner != null) {
                owner.fail(cause, reason);
            } else {
                listener.onRejected(origin.remote(), reason);
            }
        });
    }

    /**
     * Handles an exception that has left a command's state in doubt. The controller ends. So does the command, unless
     * the backend or the transport has it and will complete it later.
     */
    public final void onInternalError(TargetRequest request, Throwable cause) {
        reactor.report(cause);
        try {
            failController(DisconnectReason.ERROR, "the target had an internal error");
        } finally {
            if (!request.inBackend && !request.isTransferring()) {
                respond(request, Status.INTERNAL_ERROR, 0);
            }
        }
    }

    @Override
    public void onDisconnected(String reason, DisconnectKind kind) {
        if (kind == DisconnectKind.ERROR) {
            failController(DisconnectReason.ERROR, reason);
        } else {
            endNow(reason);
        }
    }

    @Override
    public final void onDrained() {
        drained = true;
        for (R request : requests) {
            if (request.isTransferring()) {
                transfers.end(request);
                finish(request);
            }
        }
        closeIfIdle();
    }

    private void closeIfIdle() {
        if (drained && executing == 0 && !destroyed) {
            destroyed = true;
            String reason = Objects.requireNonNull(endReason);
            try {
                handshake.onClosed(reason);
            } finally {
                Futures.always(transport().destroy(), control, () -> closed.complete(reason));
            }
        }
    }

    private TargetQueue transport() {
        return Objects.requireNonNull(transport);
    }
}
