package io.nvmf4j.target.engine;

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
import io.nvmf4j.proto.Fabrics;
import io.nvmf4j.proto.Status;
import io.nvmf4j.target.engine.Request.State;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The life of a command on any queue and transport: check, get a buffer, fetch, execute, respond, release. Its teardown
 * ends each command according to its state. Its lane's reactor owns it; others reach it through {@link #end}.
 */
abstract sealed class ServedQueue implements TargetQueue.Handler permits AdminQueue, IoQueue {
    private static final int NO_FLOW_CONTROL = 0xFFFF;

    final Lane lane;
    final BufferPool pool;
    final Port port;
    final Acceptor.Request origin;

    /** The most entries that a Connect may ask for. */
    final int capacity;

    /** Completes on the control reactor, with the reason, once no command of this queue can reach storage or memory. */
    final CompletableFuture<String> closed = new CompletableFuture<>();

    /** Null until a Connect has succeeded, and the queue has authenticated if it must. */
    @Nullable
    Controller controller;

    /**
     * The one Connect or authentication command under way. More would let a host that nobody has admitted hold a buffer
     * for each slot.
     */
    @Nullable
    Request connecting;

    private final Handshake handshake = new Handshake(this);
    private final QueueDeadlines deadlines;
    private final Reactor reactor;
    private final TransferWatch.Transfers transfers;
    private final BufferPool.Share noStorage = new BufferPool.Share();
    private final BufferAccount ownAccount = new BufferAccount();
    private BufferAccount joinedAccount = ownAccount;
    private Request[] requests = new Request[0];
    private @Nullable TargetQueue transport;
    private @Nullable String endReason;

    private boolean drained;
    private boolean destroyed;
    private int executing;
    private int queueId;
    private int entries;
    private int head;

    ServedQueue(Lane lane, Port port, Acceptor.Request origin, int capacity) {
        this.lane = lane;
        this.port = port;
        this.origin = origin;
        this.capacity = capacity;
        this.reactor = lane.reactor;
        this.deadlines = new QueueDeadlines(this, handshake, reactor);
        this.pool = port.pinsMemory() ? lane.pool : lane.unpinnedPool;
        this.transfers = pool.watch.new Transfers(this);
        this.entries = Math.max(capacity, 2);
    }

    /** Checks a command of a connected queue, and sets its {@code transferBytes}. Returns a status. */
    abstract int check(Request request, Controller controller);

    /** Runs a checked command whose data or buffer is there. It leads to {@link #respond}, unless the queue ends. */
    abstract void execute(Request request, Controller controller);

    /** The queue is ending: lets go of a parked request, or notes one that is executing. */
    abstract void abandon(Request request);

    /** A command has come, with the status of its checks. It leads to {@link #proceed} or {@link #respond}. */
    void onChecked(Request request, int status) {
        if (status == SUCCESS) {
            proceed(request);
        } else {
            respond(request, status, 0);
        }
    }

    /** Completes a command, and whatever stands or falls with it. */
    void answer(Request request, int status) {
        respond(request, status, 0);
    }

    /** The command is over, however it ended. */
    void onFinished(Request request) {}

    @Override
    public final void onOpened(TargetQueue opened) {
        transport = opened;
        requests = Stream.generate(() -> new Request(this, noStorage))
                .limit(opened.slotCount())
                .toArray(Request[]::new);
        deadlines.start();
        if (endReason != null) {
            opened.disconnect();
        }
    }

    @Override
    public final void onOpenFailed(String reason) {
        port.control().execute(() -> {
            port.onRejected(origin.remote(), reason);
            closed.complete(reason);
        });
    }

    @Override
    public final void onCommand(Slot slot) {
        Request request = requests[slot.index];
        if (request.slot != slot) {
            request.slot = slot;
        }
        try {
            if (FlightEvents.timesCommands() && controller != null && queueId != 0) {
                request.startWatch(controller.id, queueId);
            }
            onChecked(request, admit(request));
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    /** Gets a checked command its buffer and its data, and runs it. */
    final void proceed(Request request) {
        try {
            if (request.transferBytes == 0 || !request.slot.data.isEmpty()) {
                run(request);
            } else if (pool.acquire(account(), request)) {
                onBuffer(request);
            } else {
                request.state = State.AWAITING_BUFFER;
            }
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    private int admit(Request request) {
        Slot slot = request.slot;
        Command command = slot.command;
        request.transferBytes = 0;
        if (!command.usesSgl() || command.fuse() != 0 && (queueId == 0 || command.isFabrics())) {
            return Status.INVALID_FIELD | DO_NOT_RETRY;
        }
        if (slot.transportStatus != SUCCESS) {
            return slot.transportStatus;
        }
        Controller owner = controller;
        int status = owner == null || Fabrics.isHandshake(command) ? handshake.check(request) : check(request, owner);
        if (status != SUCCESS) {
            return status;
        }
        if (request.transferBytes != slot.describedBytes) {
            return Status.SGL_LENGTH_INVALID | DO_NOT_RETRY;
        }
        return slot.data.isEmpty() || command.sendsData() ? SUCCESS : Status.INVALID_FIELD | DO_NOT_RETRY;
    }

    final void onBuffer(Request request) {
        try {
            if (request.slot.command.sendsData()) {
                beginTransfer(request, State.FETCHING);
                transport().fetch(request.slot);
            } else {
                run(request);
            }
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    private void beginTransfer(Request request, State state) {
        transfers.begin(request);
        request.state = state;
        request.transferStartNanos = reactor.nowNanos();
    }

    private void endTransfer(Request request) {
        request.state = State.IDLE;
        transfers.end(request);
    }

    @Override
    public final void onFetched(Slot slot) {
        Request request = requests[slot.index];
        endTransfer(request);
        if (slot.transportStatus == SUCCESS) {
            run(request);
        } else {
            answer(request, slot.transportStatus);
        }
    }

    /** Runs a command that has its data, or one that was held back after that. */
    final void run(Request request) {
        try {
            request.state = State.IDLE;
            Controller owner = controller;
            if (owner != null && request != connecting) {
                execute(request, owner);
            } else {
                handshake.execute(request);
            }
        } catch (RuntimeException | VirtualMachineError | LinkageError e) {
            onInternalError(request, e);
        }
    }

    /** A Connect has succeeded, although the queue may still have to authenticate. */
    final void onJoined(Controller joined, Command connect) {
        joinedAccount = joined.account(lane);
        queueId = Fabrics.queueId(connect);
        entries = Fabrics.queueEntries(connect);
        head = Fabrics.hasFlowControl(connect) ? 0 : NO_FLOW_CONTROL;
    }

    /** Answers an authentication command. The next may come before the transport has reported this one's data as sent. */
    final void endHandshake(Request request, Reply reply) {
        connecting = null;
        respond(request, reply);
    }

    /** From here until its response, the queue is not torn down under the request. */
    final void beginExecuting(Request request) {
        request.state = State.EXECUTING;
        executing++;
    }

    final void respond(Request request, Reply reply) {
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
    final void respond(Request request, int status, long result) {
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
                beginTransfer(request, State.SENDING);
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
        Request request = requests[slot.index];
        endTransfer(request);
        finish(request);
    }

    private void finish(Request request) {
        request.state = State.IDLE;
        if (request == connecting) {
            connecting = null;
        }
        if (request.watch != null) {
            Slot slot = request.slot;
            request.watch.stop(slot.command, endReason == null ? slot.completion.status() : FlightEvents.UNANSWERED);
        }
        pool.release(request);
        onFinished(request);
    }

    /** A queue that has yet to authenticate pays for itself, or a stranger could make a controller look slow. */
    final BufferAccount account() {
        return controller == null ? ownAccount : joinedAccount;
    }

    final Request[] requests() {
        return requests;
    }

    final boolean isEnding() {
        return endReason != null;
    }

    /** Starts the teardown, from any thread. */
    final void end(String reason) {
        reactor.execute(() -> endNow(reason));
    }

    final void endNow(String reason) {
        if (endReason != null) {
            return;
        }
        endReason = reason;
        if (transport != null) {
            transport.disconnect();
        }
        for (Request request : requests) {
            switch (request.state) {
                case AWAITING_BUFFER -> {
                    pool.cancel(request);
                    finish(request);
                }
                case PARKED -> {
                    abandon(request);
                    finish(request);
                }
                case EXECUTING -> abandon(request);
                case IDLE, FETCHING, SENDING -> {}
            }
        }
    }

    /** Ends this queue at once, and the rest of its controller as soon as the control reactor can. */
    final void failController(Cause cause, String reason) {
        endNow(reason);
        Controller owner = controller;
        port.control().execute(() -> {
            if (owner != null) {
                owner.fail(cause, reason);
            } else {
                port.onRejected(origin.remote(), reason);
            }
        });
    }

    /**
     * An exception has left a command's state in doubt. Its controller ends, and the command ends too, unless the backend
     * or the transport has it and will give it back.
     */
    final void onInternalError(Request request, Throwable cause) {
        reactor.report(cause);
        try {
            failController(Cause.ERROR, "the target had an internal error");
        } finally {
            if (!request.inBackend && !request.isTransferring()) {
                respond(request, Status.INTERNAL_ERROR, 0);
            }
        }
    }

    @Override
    public void onDisconnected(String reason, DisconnectKind kind) {
        if (kind == DisconnectKind.ERROR) {
            failController(Cause.ERROR, reason);
        } else {
            endNow(reason);
        }
    }

    @Override
    public final void onDrained() {
        drained = true;
        for (Request request : requests) {
            if (request.isTransferring()) {
                endTransfer(request);
                finish(request);
            }
        }
        closeIfIdle();
    }

    private void closeIfIdle() {
        if (drained && executing == 0 && !destroyed) {
            destroyed = true;
            deadlines.cancel();
            String reason = Objects.requireNonNull(endReason);
            try {
                handshake.onClosed(reason);
            } finally {
                Futures.always(transport().destroy(), port.control(), () -> closed.complete(reason));
            }
        }
    }

    private TargetQueue transport() {
        return Objects.requireNonNull(transport);
    }
}
