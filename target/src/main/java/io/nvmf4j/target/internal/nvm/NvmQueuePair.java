package io.nvmf4j.target.internal.nvm;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.target.internal.queue.BufferPool;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.queue.QueuePair;
import io.nvmf4j.target.internal.stats.IoCounters;
import io.nvmf4j.target.internal.stats.IoMeter;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** An I/O queue, which executes the NVM command set: the target's data path. Its poll group's reactor owns it. */
public final class NvmQueuePair extends QueuePair<NvmRequest> {
    private static final int ABORTED = Status.PREEMPTED_AND_ABORTED | DO_NOT_RETRY;

    private final int maxTransferBytes;
    private final FusedPairs pairs;
    private @Nullable NvmController controller;

    public NvmQueuePair(Setup setup, int maxTransferBytes) {
        super(setup, new NvmRequest[0]);
        this.maxTransferBytes = maxTransferBytes;
        this.pairs = new FusedPairs(this);
    }

    public void attach(NvmController joined) {
        controller = joined;
        onAttached(joined);
    }

    @Override
    protected NvmRequest newRequest(BufferPool.Share storageShare) {
        return new NvmRequest(this, storageShare);
    }

    @Override
    protected int check(NvmRequest request) {
        Command command = request.slot.command;
        NvmCommand type = NvmCommand.of(command.opcode());
        if (type == null) {
            return Status.INVALID_OPCODE | DO_NOT_RETRY;
        }
        if (request.type != type) { // Avoids the garbage collector's write barrier.
            request.type = type;
        }
        request.arrivedNanos = reactor.nowNanos();
        request.aborted = false;
        NvmController owner = controller();
        TargetNamespace namespace = owner.activeNamespace(command.nsid());
        if (namespace == null) {
            return Status.INVALID_NAMESPACE | DO_NOT_RETRY;
        }
        int status = accessStatus(owner.anaState(namespace));
        if (status == SUCCESS) {
            status = checkFields(request, namespace);
        }
        if (status == SUCCESS) {
            NamespaceChannel channel = namespace.channel(pollGroup);
            channel.retain();
            request.channel = channel;
            request.storageShare = channel.share;
        }
        return status;
    }

    public static boolean isUsable(int anaState) {
        return accessStatus(anaState) == SUCCESS;
    }

    /** These statuses lack Do Not Retry, or a host would not try another path. */
    private static int accessStatus(int anaState) {
        return switch (anaState) {
            case AnaLog.INACCESSIBLE -> Status.ANA_INACCESSIBLE;
            case AnaLog.PERSISTENT_LOSS -> Status.ANA_PERSISTENT_LOSS;
            case AnaLog.CHANGING -> Status.ANA_TRANSITION;
            default -> SUCCESS;
        };
    }

    private int checkFields(NvmRequest request, TargetNamespace namespace) {
        Command command = request.slot.command;
        NvmCommand type = request.type;
        request.durable = false;
        if (type == NvmCommand.FLUSH) {
            return SUCCESS;
        } else if (type == NvmCommand.RESERVATION) {
            return namespace.reservations.check(request, maxTransferBytes);
        } else if (type.writes && namespace.readOnly) {
            return Status.WRITE_PROTECTED | DO_NOT_RETRY;
        } else if (type == NvmCommand.DATASET_MANAGEMENT) {
            // Linux sends room for every possible range, however few it uses.
            request.transferBytes = Math.clamp(
                    request.slot.describedBytes,
                    Io.rangeCount(command) * Io.RANGE_BYTES,
                    Io.MAX_RANGES * Io.RANGE_BYTES);
            request.offsetBytes = 0; // Until it starts, range locks treat it as a write to every block.
            request.lengthBytes = Long.MAX_VALUE;
            return SUCCESS;
        } else if (type == NvmCommand.COPY) {
            return MultiStepCopy.check(request);
        }
        request.offsetBytes = Io.firstBlock(command) << namespace.blockShift;
        request.lengthBytes = (long) Io.blockCount(command) << namespace.blockShift;
        if (type != NvmCommand.WRITE_ZEROES) {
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
    protected void onChecked(NvmRequest request, int status) {
        if ((request.isFused() || pairs.awaitsSecond()) && controller != null && pairs.intercept(request, status)) {
            return;
        }
        if (status == SUCCESS) {
            throttle(request);
        } else {
            respond(request, status, 0);
        }
    }

    /** Lets a command go on now, or when its namespace's rate limit allows. */
    void throttle(NvmRequest request) {
        NamespaceChannel channel = request.channel;
        if (channel == null || !channel.throttle.delays(request)) {
            proceed(request);
        }
    }

    @Override
    protected void answer(NvmRequest request, int status) {
        if (request.partner == null) {
            respond(request, status, 0);
        } else {
            pairs.answer(request, status);
        }
    }

    @Override
    protected void execute(NvmRequest request) {
        NamespaceChannel channel = request.channel();
        NvmCommand type = request.type;
        if (request.transferBytes != 0) {
            Span data = request.slot.data;
            request.data.set(data.region(), data.offsetBytes(), request.transferBytes);
        }
        int status = request.aborted
                ? ABORTED
                : type == NvmCommand.COPY ? MultiStepCopy.checkRanges(request, channel.namespace) : SUCCESS;
        if (status != SUCCESS) {
            answer(request, status);
        } else if (type == NvmCommand.RESERVATION) {
            controller().executeReservationCommand(request, channel.namespace);
        } else if (type == NvmCommand.COMPARE && request.isFused()) {
            pairs.handOver(request);
        } else if (channel.hasOrphans()) {
            channel.waitForOrphans(request);
        } else if (type.writes) {
            startWrite(request, channel);
        } else if (channel.reservations.allows(controller().hostId(), type.reads)) {
            start(request, channel);
        } else {
            answer(request, Status.RESERVATION_CONFLICT | DO_NOT_RETRY);
        }
    }

    private void startWrite(NvmRequest request, NamespaceChannel channel) {
        // A Compare-and-Write waits by acquiring a lock of its own.
        if (channel.locks.blocks(request) && request.type != NvmCommand.COMPARE_AND_WRITE) {
            channel.locks.hold(request);
            return;
        }
        int status = permitWrite(request);
        if (status != SUCCESS) {
            answer(request, status);
        } else if (request.type == NvmCommand.DATASET_MANAGEMENT) {
            startDiscards(request, channel);
        } else {
            request.durable =
                    Io.isDurable(request.slot.command) || !controller().isWriteCacheEnabled();
            if (!request.type.isMultiStep) {
                channel.locks.beginWrite(request);
            }
            start(request, channel);
        }
    }

    private void start(NvmRequest request, NamespaceChannel channel) {
        if (request.type.isMultiStep) {
            channel.multiStep.start(request);
        } else {
            beginExecuting(request);
            channel.submit(request);
        }
    }

    /** Returns success if a command may begin to write now, or else the status with which it must end. */
    int permitWrite(NvmRequest request) {
        int status = permitNextStep(request);
        boolean conflicts = status == SUCCESS
                && !request.channel().reservations.allows(controller().hostId(), false);
        return conflicts ? Status.RESERVATION_CONFLICT | DO_NOT_RETRY : status;
    }

    /** Returns success if a command may take its next step, or else the status with which it must end. */
    int permitNextStep(NvmRequest request) {
        if (request.aborted || isEnding()) {
            return request.aborted ? ABORTED : Status.ABORTED_QUEUE_DELETED;
        }
        // Read the clock, not the time at which this reactor turn began. The process may have been paused within the
        // turn, and have received commands that were sent much later.
        if (request.type.writes && !controller().mayWrite(reactor.clock().nanoTime())) {
            // The host may have fenced this controller by its timeout, and written through another since.
            failController(DisconnectReason.KEEP_ALIVE, NvmController.KEEP_ALIVE_EXPIRED);
            return Status.KEEP_ALIVE_EXPIRED;
        }
        return SUCCESS;
    }

    /** Checks every range before it touches the first, so that a wrong command changes nothing. */
    private void startDiscards(NvmRequest request, NamespaceChannel channel) {
        MemorySegment ranges = request.data.region().segment();
        for (int i = 0; i < Io.rangeCount(request.slot.command); i++) {
            long at = request.data.offsetBytes() + (long) i * Io.RANGE_BYTES;
            long blockCount = Io.rangeBlockCount(ranges, at);
            if (blockCount != 0 && !channel.namespace.contains(Io.rangeFirstBlock(ranges, at), blockCount)) {
                respond(request, Status.LBA_OUT_OF_RANGE | DO_NOT_RETRY, 0);
                return;
            }
        }
        request.rangeIndex = 0;
        beginExecuting(request);
        if (Io.deallocatesRanges(request.slot.command) && discardNextRange(request, channel)) {
            channel.locks.beginWrite(request);
        } else {
            respond(request, SUCCESS, 0);
        }
    }

    private static boolean hasRangesLeft(NvmRequest request) {
        return request.rangeIndex < Io.rangeCount(request.slot.command);
    }

    private static boolean discardNextRange(NvmRequest request, NamespaceChannel channel) {
        Span data = request.data;
        while (hasRangesLeft(request)) {
            long at = data.offsetBytes() + (long) request.rangeIndex++ * Io.RANGE_BYTES;
            request.offsetBytes = Io.rangeFirstBlock(data.region().segment(), at) << channel.namespace.blockShift;
            request.lengthBytes = Io.rangeBlockCount(data.region().segment(), at) << channel.namespace.blockShift;
            if (request.lengthBytes != 0) {
                channel.submit(request);
                return true;
            }
        }
        return false;
    }

    void onBackendDone(NvmRequest request, int errno) {
        NamespaceChannel channel = request.channel();
        channel.onReturned();
        int status = SUCCESS;
        if (errno == 0 && request.type == NvmCommand.DATASET_MANAGEMENT && hasRangesLeft(request)) {
            status = permitNextStep(request);
            if (status == SUCCESS && discardNextRange(request, channel)) {
                return;
            }
        }
        request.onLeftBackend();
        if (request.type.writes) {
            channel.locks.endWrite(request);
        }
        if (errno != 0) {
            onBackendFailure(request, request, errno);
        } else if (request.aborted && request.type.reads) {
            respond(request, ABORTED, 0); // It may have read what the preempting host has written since.
        } else {
            complete(request, status);
        }
    }

    /** @param step the operation that failed: the request itself, or its {@link MultiStepCommand} */
    void onBackendFailure(NvmRequest request, BackendRequest step, int errno) {
        if (errno == SharedStorage.REFUSED || errno == SharedStorage.IN_DOUBT) {
            // Both statuses send the host to another path. An ANA status also tells it that nothing was written.
            int moved = errno == SharedStorage.REFUSED ? Status.ANA_INACCESSIBLE : Status.INTERNAL_PATH_ERROR;
            reactor.execute(() -> answer(request, moved));
            return;
        }
        int status = failureStatus(step.operation, errno);
        meter().counters.errors++;
        Futures.always(request.channel().onFailure(step, errno), reactor, () -> answer(request, status));
    }

    private static int failureStatus(Operation operation, int errno) {
        int status = switch (errno) {
            case Errno.ENOSPC, Errno.EDQUOT, Errno.EFBIG -> Status.CAPACITY_EXCEEDED;
            case Errno.EROFS -> Status.WRITE_PROTECTED;
            default -> operation == Operation.READ ? Status.UNRECOVERED_READ_ERROR : Status.WRITE_FAULT;
        };
        return status | DO_NOT_RETRY;
    }

    /**
     * For Preempt and Abort: keeps the commands that have arrived for that namespace from starting, and fails those
     * that are in one of its wait queues.
     */
    public void abortCommandsUnder(Reservations reservations) {
        for (NvmRequest request : requests()) {
            NamespaceChannel channel = request.channel;
            if (channel != null && channel.reservations == reservations) {
                request.aborted = true;
                if (request.cancelWait()) {
                    answer(request, ABORTED);
                }
            }
        }
    }

    @Override
    protected void abandon(NvmRequest request) {
        pairs.forget(request);
        request.orphanIfWriting();
    }

    /** Counts the writes that this queue has at the backend now as {@link OrphanedWrites}. */
    public void orphanWrites() {
        for (NvmRequest request : requests()) {
            request.orphanIfWriting();
        }
    }

    @Override
    public void onDisconnected(String reason, DisconnectKind kind) {
        NvmController owner = controller;
        if (owner != null && kind != DisconnectKind.ERROR && !isEnding()) {
            control.execute(() -> owner.onQueueLost(origin.queueId(), reason, kind));
        }
        super.onDisconnected(reason, kind);
    }

    @Override
    protected void onFinished(NvmRequest request) {
        NamespaceChannel channel = request.channel;
        if (channel != null) {
            if (request.isRunningWrite) { // An exception ended it early.
                channel.locks.endWrite(request);
            }
            request.channel = null;
            channel.release();
        }
    }

    /** Completes a command that has been to the backend, and counts it if it succeeded. */
    void complete(NvmRequest request, int status) {
        if (status == SUCCESS) {
            IoCounters namespace = request.channel().counters();
            meter().count(request.type.operation(), request.lengthBytes, request.arrivedNanos, namespace);
        }
        answer(request, status);
    }

    private IoMeter meter() {
        return controller().meter(pollGroup);
    }

    private NvmController controller() {
        return Objects.requireNonNull(controller);
    }
}
