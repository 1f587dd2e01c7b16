package io.nvmf4j.target.engine;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.proto.AnaLog;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Io;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import java.util.Objects;

/** The NVM command set on one queue: the target's data path. Its lane's reactor owns it. */
final class IoQueue extends ServedQueue {
    private static final int ABORTED = Status.PREEMPTED_AND_ABORTED | DO_NOT_RETRY;

    private final int maxTransferBytes;
    private final FusedPairs pairs;

    IoQueue(Lane lane, Port port, Acceptor.Request origin, int capacity, int maxTransferBytes) {
        super(lane, port, origin, capacity);
        this.maxTransferBytes = maxTransferBytes;
        this.pairs = new FusedPairs(this);
    }

    @Override
    int check(Request request, Controller controller) {
        Command command = request.slot.command;
        request.arrivedNanos = lane.reactor.nowNanos();
        request.composite = false;
        request.aborted = false;
        switch (command.opcode()) {
            case Opcode.READ -> request.operation = Operation.READ;
            case Opcode.WRITE -> request.operation = Operation.WRITE;
            case Opcode.FLUSH -> request.operation = Operation.FLUSH;
            case Opcode.WRITE_ZEROES -> request.operation = Operation.WRITE_ZEROES;
            case Opcode.DATASET_MANAGEMENT -> request.operation = Operation.DISCARD;
            default -> {
                if (!classifyComposite(request)) {
                    return Status.INVALID_OPCODE | DO_NOT_RETRY;
                }
            }
        }
        ServedNamespace namespace = controller.namespaces.active(command.nsid());
        if (namespace == null) {
            return Status.INVALID_NAMESPACE | DO_NOT_RETRY;
        }
        int status = accessStatus(namespace.anaState(port));
        if (status == SUCCESS) {
            status = checkFields(request, namespace);
        }
        if (status == SUCCESS) {
            NamespaceLane here = namespace.on(lane);
            here.enter();
            request.namespace = here;
            request.storageShare = here.share;
        }
        return status;
    }

    private static boolean classifyComposite(Request request) {
        request.composite = true;
        switch (request.slot.command.opcode()) {
            case Opcode.COMPARE -> request.operation = Operation.READ;
            case Opcode.COPY -> request.operation = Operation.WRITE;
            case Opcode.RESERVATION_REGISTER,
                    Opcode.RESERVATION_REPORT,
                    Opcode.RESERVATION_ACQUIRE,
                    Opcode.RESERVATION_RELEASE -> request.operation = Operation.FLUSH;
            default -> request.composite = false;
        }
        return request.composite;
    }

    static boolean isUsable(int anaState) {
        return accessStatus(anaState) == SUCCESS;
    }

    /** These lack Do Not Retry, or a host would not try another path. */
    private static int accessStatus(int anaState) {
        return switch (anaState) {
            case AnaLog.INACCESSIBLE -> Status.ANA_INACCESSIBLE;
            case AnaLog.PERSISTENT_LOSS -> Status.ANA_PERSISTENT_LOSS;
            case AnaLog.CHANGING -> Status.ANA_TRANSITION;
            default -> SUCCESS;
        };
    }

    private int checkFields(Request request, ServedNamespace namespace) {
        Command command = request.slot.command;
        Operation operation = request.operation;
        request.durable = false;
        if (operation == Operation.FLUSH) {
            return request.composite ? ReservationCommands.check(request, namespace, maxTransferBytes) : SUCCESS;
        }
        if (operation != Operation.READ && namespace.readOnly) {
            return Status.WRITE_PROTECTED | DO_NOT_RETRY;
        }
        if (operation == Operation.DISCARD) {
            // Linux sends room for every possible range, however few it uses.
            request.transferBytes = Math.clamp(
                    request.slot.describedBytes,
                    Io.rangeCount(command) * Io.RANGE_BYTES,
                    Io.MAX_RANGES * Io.RANGE_BYTES);
            request.offsetBytes = 0; // Until it starts, it counts as a write to every block.
            request.lengthBytes = Long.MAX_VALUE;
            return SUCCESS;
        }
        if (command.opcode() == Opcode.COPY) {
            return CopyJob.check(request);
        }
        request.offsetBytes = Io.firstBlock(command) << namespace.blockShift;
        request.lengthBytes = (long) Io.blockCount(command) << namespace.blockShift;
        if (operation != Operation.WRITE_ZEROES) {
            if (request.lengthBytes > maxTransferBytes) {
                return Status.INVALID_FIELD | DO_NOT_RETRY;
            }
            request.transferBytes = (int) request.lengthBytes;
        }
        return namespace.contains(Io.firstBlock(command), Io.blockCount(command))
                ? SUCCESS
                : Status.LBA_OUT_OF_RANGE | DO_NOT_RETRY;
    }

    @Override
    void onChecked(Request request, int status) {
        if ((request.isFused() || pairs.awaitsSecond()) && controller != null && pairs.take(request, status)) {
            return;
        }
        if (status == SUCCESS) {
            pace(request);
        } else {
            respond(request, status, 0);
        }
    }

    /** Lets a command go on now, or when its namespace's rate limit allows. */
    void pace(Request request) {
        NamespaceLane here = request.namespace;
        if (here == null || !here.throttle.delays(request)) {
            proceed(request);
        }
    }

    @Override
    void answer(Request request, int status) {
        if (request.partner == null) {
            respond(request, status, 0);
        } else {
            pairs.answer(request, status);
        }
    }

    @Override
    void execute(Request request, Controller controller) {
        NamespaceLane here = namespaceOf(request);
        if (request.transferBytes != 0) {
            Span data = request.slot.data;
            request.data.set(data.region(), data.offsetBytes(), request.transferBytes);
        }
        if (request.aborted) {
            answer(request, ABORTED);
        } else if (!request.composite || prepareComposite(request, controller, here)) {
            if (here.hasOrphans()) {
                request.state = Request.State.PARKED;
                here.hold(request);
            } else if (request.changesData()) {
                change(request, controller, here);
            } else if (here.reservations.allows(controller, request.operation == Operation.READ)) {
                start(request, here);
            } else {
                answer(request, Status.RESERVATION_CONFLICT | DO_NOT_RETRY);
            }
        }
    }

    /** Returns true if the command goes on to the storage as a read or write would. */
    private boolean prepareComposite(Request request, Controller controller, NamespaceLane here) {
        Command command = request.slot.command;
        int status = command.opcode() == Opcode.COPY ? CopyJob.checkRanges(request, here.namespace) : SUCCESS;
        if (status != SUCCESS) {
            answer(request, status);
        } else if (request.operation == Operation.FLUSH) {
            ReservationCommands.execute(request, controller, here.namespace.sharing);
        } else if (command.fuse() == Command.FUSE_FIRST) {
            pairs.handOver(request);
        } else {
            return true;
        }
        return false;
    }

    private void change(Request request, Controller controller, NamespaceLane here) {
        if (here.gate.blocks(request) && !request.isFused()) { // A fused one waits by its own claim.
            request.state = Request.State.PARKED;
            here.gate.hold(request);
            return;
        }
        int status = permitWrite(request);
        if (status != SUCCESS) {
            answer(request, status);
        } else if (request.operation == Operation.DISCARD) {
            startDiscards(request, here);
        } else {
            request.durable = Io.isDurable(request.slot.command) || !controller.isWriteCacheEnabled();
            if (!request.composite) {
                here.gate.beginWrite(request);
            }
            start(request, here);
        }
    }

    private void start(Request request, NamespaceLane here) {
        if (request.composite) {
            here.jobs.start(request);
        } else {
            beginExecuting(request);
            here.submit(request);
        }
    }

    /** Success if a command may begin to write now, and else the status that it ends with. */
    int permitWrite(Request request) {
        int status = interruption(request);
        return status != SUCCESS || namespaceOf(request).reservations.allows(Objects.requireNonNull(controller), false)
                ? status
                : Status.RESERVATION_CONFLICT | DO_NOT_RETRY;
    }

    /** Success if a command may take its next step, and else the status that it ends with. */
    int interruption(Request request) {
        if (request.aborted || isEnding()) {
            return request.aborted ? ABORTED : Status.ABORTED_QUEUE_DELETED;
        }
        // Not the time of the turn: a pause within it lets in commands that were sent long after it began.
        if (request.changesData()
                && !Objects.requireNonNull(controller)
                        .mayWrite(lane.reactor.clock().nanoTime())) {
            // The host may have fenced this controller by the clock, and written here since.
            failController(Cause.KEEP_ALIVE, Controller.KEEP_ALIVE_EXPIRED);
            return Status.KEEP_ALIVE_EXPIRED;
        }
        return SUCCESS;
    }

    /** Checks every range before it touches the first, so that a wrong command changes nothing. */
    private void startDiscards(Request request, NamespaceLane here) {
        Span data = request.data;
        for (int i = 0; i < Io.rangeCount(request.slot.command); i++) {
            long at = data.offsetBytes() + (long) i * Io.RANGE_BYTES;
            long blockCount = Io.rangeBlockCount(data.region().segment(), at);
            if (blockCount != 0
                    && !here.namespace.contains(Io.rangeFirstBlock(data.region().segment(), at), blockCount)) {
                respond(request, Status.LBA_OUT_OF_RANGE | DO_NOT_RETRY, 0);
                return;
            }
        }
        request.rangeIndex = 0;
        beginExecuting(request);
        if (Io.deallocatesRanges(request.slot.command) && discardNextRange(request, here)) {
            here.gate.beginWrite(request);
        } else {
            respond(request, SUCCESS, 0);
        }
    }

    private static boolean hasRangesLeft(Request request) {
        return request.rangeIndex < Io.rangeCount(request.slot.command);
    }

    private static boolean discardNextRange(Request request, NamespaceLane here) {
        Span data = request.data;
        while (hasRangesLeft(request)) {
            long at = data.offsetBytes() + (long) request.rangeIndex++ * Io.RANGE_BYTES;
            request.offsetBytes = Io.rangeFirstBlock(data.region().segment(), at) << here.namespace.blockShift;
            request.lengthBytes = Io.rangeBlockCount(data.region().segment(), at) << here.namespace.blockShift;
            if (request.lengthBytes != 0) {
                here.submit(request);
                return true;
            }
        }
        return false;
    }

    void onBackendDone(Request request, int errno) {
        NamespaceLane here = namespaceOf(request);
        here.onReturned();
        int status = SUCCESS;
        if (errno == 0 && request.operation == Operation.DISCARD && hasRangesLeft(request)) {
            status = interruption(request);
            if (status == SUCCESS && discardNextRange(request, here)) {
                return;
            }
        }
        here.onLeftBackend(request);
        if (request.changesData()) {
            here.gate.endWrite(request);
        }
        if (errno != 0) {
            onBackendFailure(request, request, errno);
        } else if (status != SUCCESS) {
            respond(request, status, 0);
        } else if (request.aborted && request.operation == Operation.READ) {
            respond(request, ABORTED, 0); // It may have read what the preempting host has written since.
        } else {
            here.count(request);
            respond(request, SUCCESS, 0);
        }
    }

    /** The step is the command's own request, or its job. */
    void onBackendFailure(Request request, BackendRequest step, int errno) {
        if (errno == SharedStorage.REFUSED || errno == SharedStorage.IN_DOUBT) {
            // Both send the host to another path, but an ANA status would also tell it that nothing was written.
            int moved = errno == SharedStorage.REFUSED ? Status.ANA_INACCESSIBLE : Status.INTERNAL_PATH_ERROR;
            lane.reactor.execute(() -> answer(request, moved));
            return;
        }
        int status = failureStatus(step.operation, errno);
        Objects.requireNonNull(controller).meter(lane).tally.errors++;
        Futures.always(namespaceOf(request).onFailure(step, errno), lane.reactor, () -> answer(request, status));
    }

    private static int failureStatus(Operation operation, int errno) {
        int status = switch (errno) {
            case Errno.ENOSPC, Errno.EDQUOT, Errno.EFBIG -> Status.CAPACITY_EXCEEDED;
            case Errno.EROFS -> Status.WRITE_PROTECTED;
            default -> operation == Operation.READ ? Status.UNRECOVERED_READ_ERROR : Status.WRITE_FAULT;
        };
        return status | DO_NOT_RETRY;
    }

    /** Keeps the commands that have come so far from starting on a namespace, and answers those that wait for it. */
    void abortCommandsUnder(Reservations reservations) {
        for (Request request : requests()) {
            NamespaceLane here = request.namespace;
            if (here != null && here.reservations == reservations) {
                request.aborted = true;
                if (request.state == Request.State.PARKED && here.forget(request)) {
                    answer(request, ABORTED);
                }
            }
        }
    }

    @Override
    void abandon(Request request) {
        pairs.forget(request);
        NamespaceLane here = request.namespace;
        if (here == null) {
            return;
        }
        if (request.state == Request.State.PARKED) {
            here.forget(request);
        } else {
            orphanIfWriting(request);
        }
    }

    /** Has every later command wait for the writes that the storage has from this queue now. */
    void orphanWrites() {
        for (Request request : requests()) {
            orphanIfWriting(request);
        }
    }

    private static void orphanIfWriting(Request request) {
        if (request.inBackend && request.changesData() && !request.orphaned) {
            request.orphaned = true;
            namespaceOf(request).namespace.orphans.add();
        }
    }

    @Override
    public void onDisconnected(String reason, DisconnectKind kind) {
        Controller owner = controller;
        if (owner != null && kind != DisconnectKind.ERROR && !isEnding()) {
            port.control().execute(() -> owner.onQueueLost(origin.queueId(), reason, kind));
        }
        super.onDisconnected(reason, kind);
    }

    @Override
    void onFinished(Request request) {
        NamespaceLane here = request.namespace;
        if (here != null) {
            if (request.inGate) { // An exception cut it short.
                here.gate.endWrite(request);
            }
            request.namespace = null;
            here.leave();
        }
    }

    private static NamespaceLane namespaceOf(Request request) {
        return Objects.requireNonNull(request.namespace);
    }
}
