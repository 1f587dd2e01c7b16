package io.nvmf4j.target.engine;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.proto.AnaLog;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Io;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import java.util.Objects;

/** The NVM command set on one queue: the target's data path. Its lane's reactor owns it. */
final class IoQueue extends ServedQueue {
    private final int maxTransferBytes;

    IoQueue(Lane lane, Port port, Acceptor.Request origin, int capacity, int maxTransferBytes) {
        super(lane, port, origin, capacity);
        this.maxTransferBytes = maxTransferBytes;
    }

    @Override
    int check(Request request, Controller controller) {
        Command command = request.slot.command;
        switch (command.opcode()) {
            case Opcode.READ -> request.operation = Operation.READ;
            case Opcode.WRITE -> request.operation = Operation.WRITE;
            case Opcode.FLUSH -> request.operation = Operation.FLUSH;
            case Opcode.WRITE_ZEROES -> request.operation = Operation.WRITE_ZEROES;
            case Opcode.DATASET_MANAGEMENT -> request.operation = Operation.DISCARD;
            default -> {
                return Status.INVALID_OPCODE | DO_NOT_RETRY;
            }
        }
        ServedNamespace namespace = controller.subsystem.namespace(command.nsid());
        if (namespace == null) {
            return Status.INVALID_NAMESPACE | DO_NOT_RETRY;
        }
        int status = accessStatus(port.anaState(namespace.anaGroup));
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
            return SUCCESS;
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
            return SUCCESS;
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
    void execute(Request request, Controller controller) {
        NamespaceLane here = namespaceOf(request);
        if (request.transferBytes != 0) {
            Span data = request.slot.data;
            request.data.set(data.region(), data.offsetBytes(), request.transferBytes);
        }
        if (!changesData(request)) {
            beginExecuting(request);
            here.submit(request);
        } else if (here.mustHoldWrites()) {
            request.state = Request.State.PARKED;
            here.hold(request);
        } else {
            startChange(request, controller, here);
        }
    }

    private void startChange(Request request, Controller controller, NamespaceLane here) {
        // Not the time of the turn: a pause within it lets in commands that were sent long after it began.
        if (!controller.mayWrite(lane.reactor.clock().nanoTime())) {
            // The host may have fenced this controller by the clock, and written here since.
            failController(Controller.KEEP_ALIVE_EXPIRED);
            respond(request, Status.KEEP_ALIVE_EXPIRED, 0);
        } else if (request.operation == Operation.DISCARD) {
            startDiscards(request, here);
        } else {
            request.durable = Io.isDurable(request.slot.command) || !controller.isWriteCacheEnabled();
            beginExecuting(request);
            here.submit(request);
        }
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
        if (!Io.deallocatesRanges(request.slot.command) || !discardNextRange(request, here)) {
            respond(request, SUCCESS, 0);
        }
    }

    private static boolean discardNextRange(Request request, NamespaceLane here) {
        Span data = request.data;
        while (request.rangeIndex < Io.rangeCount(request.slot.command)) {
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
        request.inBackend = false;
        if (errno == 0 && request.operation == Operation.DISCARD && !isEnding() && discardNextRange(request, here)) {
            return;
        }
        if (request.orphaned) {
            request.orphaned = false;
            here.namespace.orphans.remove();
        }
        if (errno == 0) {
            here.count(request);
            respond(request, SUCCESS, 0);
        } else {
            int status = failureStatus(request.operation, errno);
            Futures.always(here.onFailure(request, errno), lane.reactor, () -> respond(request, status, 0));
        }
    }

    private static int failureStatus(Operation operation, int errno) {
        int status = switch (errno) {
            case Errno.ENOSPC, Errno.EDQUOT, Errno.EFBIG -> Status.CAPACITY_EXCEEDED;
            case Errno.EROFS -> Status.WRITE_PROTECTED;
            default -> operation == Operation.READ ? Status.UNRECOVERED_READ_ERROR : Status.WRITE_FAULT;
        };
        return status | DO_NOT_RETRY;
    }

    /** Runs a write that was held back. */
    void resume(Request request) {
        request.state = Request.State.IDLE;
        execute(request, Objects.requireNonNull(controller));
    }

    @Override
    void abandon(Request request) {
        NamespaceLane here = request.namespace;
        if (here == null) {
            return;
        }
        if (request.state == Request.State.PARKED) {
            here.forget(request);
        } else if (request.inBackend && changesData(request)) {
            request.orphaned = true;
            here.namespace.orphans.add();
        }
    }

    @Override
    void onFinished(Request request) {
        NamespaceLane here = request.namespace;
        if (here != null) {
            request.namespace = null;
            here.leave();
        }
    }

    private static boolean changesData(Request request) {
        return request.operation != Operation.READ && request.operation != Operation.FLUSH;
    }

    private static NamespaceLane namespaceOf(Request request) {
        return Objects.requireNonNull(request.namespace);
    }
}
