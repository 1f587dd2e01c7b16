package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.internal.io.IoRequest;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.SeekableByteChannel;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * The blocking and future fronts, with every check on a caller, so that the remote and the in-memory device keep one
 * contract. Thread-safe.
 */
public abstract sealed class AbstractDevice implements BlockDevice permits ClusterDevice {
    private static final long MAX_BUFFER_BYTES = 1L << 39;
    private static final int MAX_DEPTH = 1 << 16;

    final ActiveCalls calls = new ActiveCalls();
    final FutureCompleter completer;

    /** The open buffers, under the scope that every slice of one shares. */
    final Map<MemorySegment.Scope, DeviceBuffer> buffers = new ConcurrentHashMap<>();

    AbstractDevice(Executor callbacks) {
        this.completer = new FutureCompleter(this, callbacks);
    }

    @Override
    public abstract DeviceGeometry geometry();

    /** Runs a request to its end on behalf of the calling thread. */
    abstract void execute(HandedOffRequest request);

    /** Begins a request, and returns without waiting. */
    abstract void start(HandedOffRequest request);

    /** Gives a flush its place among the writes and the other flushes, on its caller's thread. */
    abstract void beginFlush(IoRequest flush);

    /** Runs an operation on memory that is not a buffer's, and returns the outcome. */
    abstract int bounce(IoType type, long offsetBytes, MemorySegment memory);

    /** Gives back the memory of a buffer that its user has closed. */
    abstract CompletableFuture<Void> release(DeviceBuffer buffer);

    @Override
    public final void read(long offset, MemorySegment into) throws IOException {
        if (into.isReadOnly()) {
            throw new IllegalArgumentException("cannot read into read-only memory");
        }
        transfer(IoType.READ, offset, into);
    }

    @Override
    public final void read(long offset, byte[] into) throws IOException {
        read(offset, MemorySegment.ofArray(into));
    }

    @Override
    public final void read(long offset, ByteBuffer into) throws IOException {
        read(offset, MemorySegment.ofBuffer(into));
        into.position(into.limit());
    }

    @Override
    public final void write(long offset, MemorySegment from) throws IOException {
        transfer(IoType.WRITE, offset, from);
    }

    @Override
    public final void write(long offset, byte[] from) throws IOException {
        write(offset, MemorySegment.ofArray(from));
    }

    @Override
    public final void write(long offset, ByteBuffer from) throws IOException {
        write(offset, MemorySegment.ofBuffer(from));
        from.position(from.limit());
    }

    @Override
    public final void writeDurably(long offset, MemorySegment from) throws IOException {
        transfer(IoType.WRITE_DURABLY, offset, from);
    }

    @Override
    public final void writeDurably(long offset, byte[] from) throws IOException {
        writeDurably(offset, MemorySegment.ofArray(from));
    }

    @Override
    public final void writeDurably(long offset, ByteBuffer from) throws IOException {
        writeDurably(offset, MemorySegment.ofBuffer(from));
        from.position(from.limit());
    }

    @Override
    public final void flush() throws IOException {
        call(IoType.FLUSH, 0, 0, null, 0);
    }

    @Override
    public final void discard(long offset, long length) throws IOException {
        call(IoType.DISCARD, offset, length, null, 0);
    }

    @Override
    public final void writeZeroes(long offset, long length) throws IOException {
        call(IoType.WRITE_ZEROES, offset, length, null, 0);
    }

    @Override
    public final CompletableFuture<Void> readAsync(long offset, IoBuffer into) {
        return readAsync(offset, into, 0, into.sizeBytes());
    }

    @Override
    public final CompletableFuture<Void> readAsync(long offset, IoBuffer into, long bufferOffset, long length) {
        return begin(IoType.READ, offset, length, checkBuffer(into, bufferOffset, length), bufferOffset);
    }

    @Override
    public final CompletableFuture<Void> writeAsync(long offset, IoBuffer from) {
        return writeAsync(offset, from, 0, from.sizeBytes());
    }

    @Override
    public final CompletableFuture<Void> writeAsync(long offset, IoBuffer from, long bufferOffset, long length) {
        return begin(IoType.WRITE, offset, length, checkBuffer(from, bufferOffset, length), bufferOffset);
    }

    @Override
    public final CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from) {
        return writeDurablyAsync(offset, from, 0, from.sizeBytes());
    }

    @Override
    public final CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from, long bufferOffset, long length) {
        return begin(IoType.WRITE_DURABLY, offset, length, checkBuffer(from, bufferOffset, length), bufferOffset);
    }

    @Override
    public final CompletableFuture<Void> flushAsync() {
        return begin(IoType.FLUSH, 0, 0, null, 0);
    }

    @Override
    public final CompletableFuture<Void> discardAsync(long offset, long length) {
        return begin(IoType.DISCARD, offset, length, null, 0);
    }

    @Override
    public final CompletableFuture<Void> writeZeroesAsync(long offset, long length) {
        return begin(IoType.WRITE_ZEROES, offset, length, null, 0);
    }

    @Override
    public final SeekableByteChannel asChannel() {
        return new DeviceByteChannel(this);
    }

    /** Throws unless the buffer is this device's and holds the range. */
    final DeviceBuffer checkBuffer(IoBuffer candidate, long offsetBytes, long lengthBytes) {
        DeviceBuffer buffer = (DeviceBuffer) candidate;
        if (buffer.device != this) {
            throw new IllegalArgumentException("the buffer belongs to another device: allocate one from this device");
        }
        Objects.checkFromIndexSize(offsetBytes, lengthBytes, buffer.sizeBytes());
        return buffer;
    }

    final DeviceBuffer track(DeviceBuffer buffer) {
        buffers.put(buffer.segment().scope(), buffer);
        return buffer;
    }

    final void enter() throws ClosedChannelException {
        if (!calls.tryEnter()) {
            throw new ClosedChannelException();
        }
    }

    final IOException failure(IoType type, long offsetBytes, long lengthBytes, int outcome) {
        String range = type.hasRange() ? " of " + type.rangeBytes(lengthBytes) + " bytes at offset " + offsetBytes : "";
        StringBuilder message = new StringBuilder(type.label + range + " on " + this + " failed: ");
        message.append(Outcome.describe(outcome));
        paths().stream()
                .filter(path -> !path.detail().isEmpty())
                .forEach(path -> message.append(". ").append(path));
        return Outcome.reason(outcome) == Outcome.INTERRUPTED
                ? new InterruptedIOException(message.toString())
                : Outcome.toException(outcome, message.toString());
    }

    static void checkBufferSize(long sizeBytes) {
        if (sizeBytes < 1 || sizeBytes > MAX_BUFFER_BYTES) {
            throw new IllegalArgumentException(
                    "a buffer must have from 1 byte to 512 GiB, not " + sizeBytes + " bytes");
        }
    }

    static void checkDepth(int depth) {
        if (depth < 1 || depth > MAX_DEPTH) {
            throw new IllegalArgumentException("the depth must be from 1 to " + MAX_DEPTH + ", not " + depth);
        }
    }

    /** Returns false if the operation compares and found other data, as {@link #call(Request)} does. */
    final boolean transfer(IoType type, long offsetBytes, MemorySegment memory) throws IOException {
        long lengthBytes = memory.byteSize();
        DeviceBuffer buffer = memory.isNative() ? buffers.get(memory.scope()) : null;
        if (buffer != null) {
            long bufferOffsetBytes = memory.address() - buffer.segment().address();
            return call(
                    type,
                    offsetBytes,
                    lengthBytes,
                    checkBuffer(buffer, bufferOffsetBytes, lengthBytes),
                    bufferOffsetBytes);
        }
        geometry().check(offsetBytes, type.rangeBytes(lengthBytes));
        enter();
        try {
            return resultOf(type, offsetBytes, lengthBytes, bounce(type, offsetBytes, memory));
        } finally {
            calls.exit();
        }
    }

    /** Runs a request that was admitted. */
    final boolean call(HandedOffRequest request) throws IOException {
        try {
            execute(request);
        } finally {
            DeviceBuffer.releaseShared(request);
            calls.exit();
        }
        return resultOf(request.type, request.offsetBytes, request.lengthBytes, request.outcome);
    }

    final boolean resultOf(IoType type, long offsetBytes, long lengthBytes, int outcome) throws IOException {
        if (Outcome.isFailure(type, outcome)) {
            throw failure(type, offsetBytes, lengthBytes, outcome);
        }
        return outcome == Outcome.OK;
    }

    private boolean call(
            IoType type, long offsetBytes, long lengthBytes, @Nullable DeviceBuffer buffer, long bufferOffsetBytes)
            throws IOException {
        return call(admit(type, offsetBytes, lengthBytes, buffer, bufferOffsetBytes));
    }

    private CompletableFuture<Void> begin(
            IoType type, long offsetBytes, long lengthBytes, @Nullable DeviceBuffer buffer, long bufferOffsetBytes) {
        try {
            HandedOffRequest request = admit(type, offsetBytes, lengthBytes, buffer, bufferOffsetBytes);
            CompletableFuture<Void> future = completer.futureOf(request);
            start(request);
            return future;
        } catch (ClosedChannelException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    /** Checks a call, enters the gate and claims the buffer's range. */
    final HandedOffRequest admit(
            IoType type, long offsetBytes, long lengthBytes, @Nullable DeviceBuffer buffer, long bufferOffsetBytes)
            throws ClosedChannelException {
        geometry().check(offsetBytes, type.rangeBytes(lengthBytes));
        HandedOffRequest request = new HandedOffRequest(type, offsetBytes, lengthBytes);
        enter();
        if (type == IoType.FLUSH) {
            beginFlush(request);
        } else if (buffer != null) {
            try {
                buffer.markBusyShared(request, bufferOffsetBytes);
            } catch (RuntimeException | Error e) {
                calls.exit();
                throw e;
            }
        }
        return request;
    }
}
