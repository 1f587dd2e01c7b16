package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.internal.io.IoRequest;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.IdentifiedController;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.nvm.ReservationRequest;
import io.nvmf4j.proto.nvm.ReservationState;
import io.nvmf4j.proto.nvm.ReservationStatus;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.stream.LongStream;

/** A device on the heap that makes no native call. Only what was written takes memory. Thread-safe. */
public final class MemoryDevice extends AbstractDevice {
    private static final int CHUNK_BYTES = 1 << 16;

    private final DeviceGeometry geometry;
    private final Map<Long, byte[]> chunks = new ConcurrentHashMap<>();
    private final Set<Queue> queues = ConcurrentHashMap.newKeySet();

    /** The device's only host is never denied access, so reservations affect only later reservation commands. */
    private final UUID hostId = UUID.randomUUID();

    private ReservationState reservations = ReservationState.EMPTY;

    public MemoryDevice(long sizeBytes, int blockSize) {
        this(sizeBytes, blockSize, FutureCompleter.VIRTUAL_THREADS);
    }

    MemoryDevice(long sizeBytes, int blockSize, Executor callbacks) {
        super(callbacks);
        if (blockSize < 512 || blockSize > CHUNK_BYTES || Integer.bitCount(blockSize) != 1) {
            throw new IllegalArgumentException(
                    "the block size must be a power of two from 512 to " + CHUNK_BYTES + ", not " + blockSize);
        }
        if (sizeBytes <= 0 || sizeBytes % blockSize != 0) {
            throw new IllegalArgumentException("the size must be a positive multiple of the block size, " + blockSize
                    + " bytes, not " + sizeBytes);
        }
        int most = IdentifiedController.MAX_TRANSFER_BYTES;
        this.geometry =
                new DeviceGeometry(sizeBytes, blockSize, false, most, most, most, most, blockSize, true, true, false);
    }

    @Override
    public DeviceGeometry geometry() {
        return geometry;
    }

    @Override
    public List<PathStatus> paths() {
        return List.of();
    }

    /** This device has no path and keeps its size, so a listener is never called. */
    @Override
    public void addListener(DeviceListener listener) {
        Objects.requireNonNull(listener);
    }

    @Override
    public void removeListener(DeviceListener listener) {}

    /** This device has no cache to lose. */
    @Override
    public void acknowledgeCacheLoss() {}

    @Override
    void beginFlush(IoRequest flush) {}

    @Override
    @SuppressWarnings("MustBeClosedChecker") // The buffer closes its arena.
    public IoBuffer allocate(long sizeBytes) throws IOException {
        checkBufferSize(sizeBytes);
        enter();
        Arena arena = Arena.ofShared();
        try {
            return track(new DeviceBuffer(this, null, arena, arena.allocate(sizeBytes, Region.PAGE_BYTES)));
        } catch (OutOfMemoryError e) {
            arena.close();
            throw new IOException("cannot allocate " + Text.bytes(sizeBytes) + ": " + e.getMessage(), e);
        } finally {
            calls.exit();
        }
    }

    @Override
    public IoQueue openQueue(int depth) throws IOException {
        checkDepth(depth);
        enter();
        try {
            Queue queue = new Queue(depth);
            queues.add(queue);
            return queue;
        } finally {
            calls.exit();
        }
    }

    @Override
    public void close() {
        calls.close().join();
        completer.awaitResults();
        queues.forEach(Queue::close);
        buffers.values().removeIf(DeviceBuffer::revoke);
        chunks.clear();
    }

    @Override
    public String toString() {
        return "an in-memory device of " + Text.bytes(geometry.sizeBytes());
    }

    @Override
    void execute(HandedOffRequest request) {
        perform(request);
    }

    @Override
    void start(HandedOffRequest request) {
        try {
            perform(request);
            request.finished();
        } catch (RuntimeException | Error e) {
            completer.withdraw(request);
            throw e;
        }
    }

    @Override
    int executeOn(IoType type, long offsetBytes, MemorySegment memory) {
        return switch (type) {
            case COMPARE -> compareBlocks(offsetBytes, memory);
            case COMPARE_AND_WRITE -> compareAndWriteBlock(offsetBytes, memory);
            case REPORT_RESERVATIONS -> report(memory);
            default -> move(type, offsetBytes, memory);
        };
    }

    @Override
    CompletableFuture<Void> release(DeviceBuffer buffer) {
        buffers.remove(buffer.segment().scope());
        return Futures.done();
    }

    private int move(IoType type, long offsetBytes, MemorySegment memory) {
        for (long done = 0; done < memory.byteSize(); ) {
            long index = (offsetBytes + done) / CHUNK_BYTES;
            long within = (offsetBytes + done) % CHUNK_BYTES;
            MemorySegment part = memory.asSlice(done, Math.min(memory.byteSize() - done, CHUNK_BYTES - within));
            byte[] chunk =
                    type == IoType.READ ? chunks.get(index) : chunks.computeIfAbsent(index, _ -> new byte[CHUNK_BYTES]);
            if (chunk == null) {
                part.fill((byte) 0);
            } else {
                MemorySegment stored = MemorySegment.ofArray(chunk).asSlice(within, part.byteSize());
                synchronized (chunk) { // As on a disk, a block is never torn.
                    (type == IoType.READ ? part : stored).copyFrom(type == IoType.READ ? stored : part);
                }
            }
            done += part.byteSize();
        }
        return Outcome.OK;
    }

    private int compareBlocks(long offsetBytes, MemorySegment expected) {
        MemorySegment scratch = MemorySegment.ofArray(new byte[(int) Math.min(expected.byteSize(), CHUNK_BYTES)]);
        for (long done = 0; done < expected.byteSize(); done += CHUNK_BYTES) {
            MemorySegment stored = scratch.asSlice(0, Math.min(expected.byteSize() - done, CHUNK_BYTES));
            move(IoType.READ, offsetBytes + done, stored);
            if (stored.mismatch(expected.asSlice(done, stored.byteSize())) >= 0) {
                return Outcome.MISMATCH;
            }
        }
        return Outcome.OK;
    }

    private int compareAndWriteBlock(long offsetBytes, MemorySegment both) {
        byte[] chunk = chunks.computeIfAbsent(offsetBytes / CHUNK_BYTES, _ -> new byte[CHUNK_BYTES]);
        MemorySegment block = MemorySegment.ofArray(chunk).asSlice(offsetBytes % CHUNK_BYTES, geometry.blockSize());
        synchronized (chunk) {
            if (block.mismatch(both.asSlice(0, geometry.blockSize())) >= 0) {
                return Outcome.MISMATCH;
            }
            block.copyFrom(both.asSlice(geometry.blockSize()));
            return Outcome.OK;
        }
    }

    private void copyBlocks(long sourceBytes, long destinationBytes, long lengthBytes) {
        MemorySegment scratch = MemorySegment.ofArray(new byte[(int) Math.min(lengthBytes, CHUNK_BYTES)]);
        for (long done = 0; done < lengthBytes; done += CHUNK_BYTES) {
            MemorySegment piece = scratch.asSlice(0, Math.min(lengthBytes - done, CHUNK_BYTES));
            move(IoType.READ, sourceBytes + done, piece);
            move(IoType.WRITE, destinationBytes + done, piece);
        }
    }

    private synchronized int change(ReservationRequest request) {
        ReservationState.Change change = reservations.apply(request, hostId);
        reservations = change.state();
        return change.status() == Status.SUCCESS ? Outcome.OK : Outcome.REFUSED | change.status();
    }

    private synchronized int report(MemorySegment into) {
        into.copyFrom(ReservationStatus.of(reservations, _ -> 1).encode());
        return Outcome.OK;
    }

    private void perform(ApiRequest request) {
        request.outcome = Outcome.OK;
        if (request.busy != null) {
            MemorySegment memory = request.busy.buffer.segment();
            request.outcome = executeOn(
                    request.type, request.offsetBytes, memory.asSlice(request.memoryOffsetBytes, request.lengthBytes));
        } else if (request.type == IoType.COPY) {
            copyBlocks(request.sourceOffsetBytes, request.offsetBytes, request.lengthBytes);
        } else if (request.type == IoType.RESERVE) {
            request.outcome = change(Objects.requireNonNull(request.reservation));
        } else if (request.type.mutates) {
            zero(request.offsetBytes, request.offsetBytes + request.lengthBytes);
        }
    }

    private void zero(long startBytes, long endBytes) {
        long first = startBytes / CHUNK_BYTES;
        long end = Math.ceilDiv(endBytes, CHUNK_BYTES);
        if (end - first > chunks.size()) {
            chunks.keySet().forEach(index -> zeroChunk(index, startBytes, endBytes));
        } else {
            LongStream.range(first, end).forEach(index -> zeroChunk(index, startBytes, endBytes));
        }
    }

    private void zeroChunk(long index, long startBytes, long endBytes) {
        int from = Math.clamp(startBytes - index * CHUNK_BYTES, 0, CHUNK_BYTES);
        int to = Math.clamp(endBytes - index * CHUNK_BYTES, 0, CHUNK_BYTES);
        byte[] chunk = chunks.get(index);
        if (to - from == CHUNK_BYTES) {
            chunks.remove(index);
        } else if (chunk != null) {
            synchronized (chunk) {
                MemorySegment.ofArray(chunk).asSlice(from, to - from).fill((byte) 0);
            }
        }
    }

    /** Performs each request within the poll that submits it. */
    final class Queue extends PolledQueue {
        private Queue(int depth) {
            super(MemoryDevice.this, depth);
        }

        @Override
        void start(ApiRequest request) {
            perform(request);
            request.finished();
        }

        @Override
        void send() {}

        @Override
        void receive() {}

        @Override
        void idle(boolean first, long nowNanos, long maxNanos) {}

        @Override
        long polledNanos() {
            return System.nanoTime();
        }

        @Override
        public synchronized void close() {
            if (markClosed()) {
                while (!lock.tryLock()) {
                    Thread.yield();
                }
                startAccepted();
                markDrained();
                queues.remove(this);
            }
        }
    }
}
