package io.nvmf4j.initiator.internal;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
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
public abstract sealed class Device implements BlockDevice permits ClusterDevice {
    private static final long MAX_BUFFER_BYTES = 1L << 39;
    private static final int MAX_DEPTH = 1 << 16;

    final CallGate gate = new CallGate();
    final Completer completer;

    /** The open buffers, under the scope that every slice of one shares. */
    final Map<MemorySegment.Scope, Buffer> buffers = new ConcurrentHashMap<>();

    Device(Executor callbacks) {
        this.completer = new Completer(this, callbacks);
    }

    @Override
    public abstract Shape geometry();

    /** Runs a request to its end on behalf of the calling thread. */
    abstract void execute(Request request);

    /** Begins a request, and returns without waiting. */
    abstract void start(Request request);

    /** Gives a flush its place among the writes and the other flushes, on its caller's thread. */
    abstract void beginFlush(Operation flush);

    /** Runs an operation on memory that is not a buffer's, and returns the outcome. */
    abstract int bounce(Kind kind, long offsetBytes, MemorySegment memory);

    /** Gives back the memory of a buffer that its user has closed. */
    abstract CompletableFuture<Void> release(Buffer buffer);

    @Override
    public final void read(long offset, MemorySegment into) throws IOException {
        if (into.isReadOnly()) {
            throw new IllegalArgumentException("cannot read into read-only memory");
        }
        transfer(Kind.READ, offset, into);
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
        transfer(Kind.WRITE, offset, from);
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
        transfer(Kind.WRITE_DURABLY, offset, from);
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
        call(Kind.FLUSH, 0, 0, null, 0);
    }

    @Override
    public final void discard(long offset, long length) throws IOException {
        call(Kind.DISCARD, offset, length, null, 0);
    }

    @Override
    public final void writeZeroes(long offset, long length) throws IOException {
        call(Kind.WRITE_ZEROES, offset, length, null, 0);
    }

    @Override
    public final CompletableFuture<Void> readAsync(long offset, IoBuffer into) {
        return readAsync(offset, into, 0, into.sizeBytes());
    }

    @Override
    public final CompletableFuture<Void> readAsync(long offset, IoBuffer into, long bufferOffset, long length) {
        return begin(Kind.READ, offset, length, own(into, bufferOffset, length), bufferOffset);
    }

    @Override
    public final CompletableFuture<Void> writeAsync(long offset, IoBuffer from) {
        return writeAsync(offset, from, 0, from.sizeBytes());
    }

    @Override
    public final CompletableFuture<Void> writeAsync(long offset, IoBuffer from, long bufferOffset, long length) {
        return begin(Kind.WRITE, offset, length, own(from, bufferOffset, length), bufferOffset);
    }

    @Override
    public final CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from) {
        return writeDurablyAsync(offset, from, 0, from.sizeBytes());
    }

    @Override
    public final CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from, long bufferOffset, long length) {
        return begin(Kind.WRITE_DURABLY, offset, length, own(from, bufferOffset, length), bufferOffset);
    }

    @Override
    public final CompletableFuture<Void> flushAsync() {
        return begin(Kind.FLUSH, 0, 0, null, 0);
    }

    @Override
    public final CompletableFuture<Void> discardAsync(long offset, long length) {
        return begin(Kind.DISCARD, offset, length, null, 0);
    }

    @Override
    public final CompletableFuture<Void> writeZeroesAsync(long offset, long length) {
        return begin(Kind.WRITE_ZEROES, offset, length, null, 0);
    }

    @Override
    public final SeekableByteChannel asChannel() {
        return new DeviceChannel(this);
    }

    /** Throws unless the buffer is this device's and holds the range. */
    final Buffer own(IoBuffer candidate, long offsetBytes, long lengthBytes) {
        Buffer buffer = (Buffer) candidate;
        if (buffer.device != this) {
            throw new IllegalArgumentException("the buffer belongs to another device: allocate one from this device");
        }
        Objects.checkFromIndexSize(offsetBytes, lengthBytes, buffer.sizeBytes());
        return buffer;
    }

    final Buffer adopt(Buffer buffer) {
        buffers.put(buffer.segment().scope(), buffer);
        return buffer;
    }

    final void enter() throws ClosedChannelException {
        if (!gate.tryEnter()) {
            throw new ClosedChannelException();
        }
    }

    final IOException failure(Kind kind, long offsetBytes, long lengthBytes, int outcome) {
        String range = kind.hasRange() ? " of " + kind.rangeBytes(lengthBytes) + " bytes at offset " + offsetBytes : "";
        StringBuilder message = new StringBuilder(kind.label + range + " on " + this + " failed: ");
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
    final boolean transfer(Kind kind, long offsetBytes, MemorySegment memory) throws IOException {
        long lengthBytes = memory.byteSize();
        Buffer buffer = memory.isNative() ? buffers.get(memory.scope()) : null;
        if (buffer != null) {
            long bufferOffsetBytes = memory.address() - buffer.segment().address();
            return call(kind, offsetBytes, lengthBytes, own(buffer, bufferOffsetBytes, lengthBytes), bufferOffsetBytes);
        }
        geometry().check(offsetBytes, kind.rangeBytes(lengthBytes));
        enter();
        try {
            return verdict(kind, offsetBytes, lengthBytes, bounce(kind, offsetBytes, memory));
        } finally {
            gate.exit();
        }
    }

    /** Runs a request that was admitted. */
    final boolean call(Request request) throws IOException {
        try {
            execute(request);
        } finally {
            Buffer.releaseShared(request);
            gate.exit();
        }
        return verdict(request.kind, request.offsetBytes, request.lengthBytes, request.outcome);
    }

    final boolean verdict(Kind kind, long offsetBytes, long lengthBytes, int outcome) throws IOException {
        if (Outcome.isFailure(kind, outcome)) {
            throw failure(kind, offsetBytes, lengthBytes, outcome);
        }
        return outcome == Outcome.OK;
    }

    private boolean call(Kind kind, long offsetBytes, long lengthBytes, @Nullable Buffer buffer, long bufferOffsetBytes)
            throws IOException {
        return call(admit(kind, offsetBytes, lengthBytes, buffer, bufferOffsetBytes));
    }

    private CompletableFuture<Void> begin(
            Kind kind, long offsetBytes, long lengthBytes, @Nullable Buffer buffer, long bufferOffsetBytes) {
        try {
            Request request = admit(kind, offsetBytes, lengthBytes, buffer, bufferOffsetBytes);
            CompletableFuture<Void> future = completer.futureOf(request);
            start(request);
            return future;
        } catch (ClosedChannelException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    /** Checks a call, enters the gate and claims the buffer's range. */
    final Request admit(Kind kind, long offsetBytes, long lengthBytes, @Nullable Buffer buffer, long bufferOffsetBytes)
            throws ClosedChannelException {
        geometry().check(offsetBytes, kind.rangeBytes(lengthBytes));
        Request request = new Request(kind, offsetBytes, lengthBytes);
        enter();
        if (kind == Kind.FLUSH) {
            beginFlush(request);
        } else if (buffer != null) {
            try {
                buffer.claimShared(request, bufferOffsetBytes);
            } catch (RuntimeException | Error e) {
                gate.exit();
                throw e;
            }
        }
        return request;
    }
}
