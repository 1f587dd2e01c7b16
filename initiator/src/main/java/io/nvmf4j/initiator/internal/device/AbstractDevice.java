package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.ReservationCommand;
import io.nvmf4j.initiator.ReservationReport;
import io.nvmf4j.initiator.internal.io.IoRequest;
import io.nvmf4j.initiator.internal.model.DeviceGeometry;
import io.nvmf4j.initiator.internal.model.EncodedReservationCommand;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.nvm.ReservationStatus;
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
 * The blocking and future APIs, with all checks of their arguments. The remote and the in-memory device share them, and
 * so keep the same contract. Thread-safe.
 */
public abstract sealed class AbstractDevice implements BlockDevice permits MemoryDevice, RemoteDevice {
    private static final long MAX_BUFFER_BYTES = 1L << 39;
    /** Room for 63 registrants. */
    private static final int FIRST_REPORT_BYTES = 4096;

    private static final int MAX_DEPTH = 1 << 16;

    final ActiveCalls calls = new ActiveCalls();
    final FutureCompleter completer;

    /** The open buffers by their scope, which every slice of a buffer shares. */
    final Map<MemorySegment.Scope, DeviceBuffer> buffers = new ConcurrentHashMap<>();

    AbstractDevice(Executor callbacks) {
        this.completer = new FutureCompleter(this, callbacks);
    }

    @Override
    public abstract DeviceGeometry geometry();

    /** Runs a request, and returns when it has ended. */
    abstract void execute(HandedOffRequest request);

    /** Begins a request, and returns without waiting. */
    abstract void start(HandedOffRequest request);

    /** Orders a flush after the writes that have completed and the earlier flushes. It runs on the caller's thread. */
    abstract void beginFlush(IoRequest flush);

    /** Runs a transfer on memory that is not an {@link IoBuffer}'s, and returns its {@link Outcome}. */
    abstract int executeOn(IoType type, long offsetBytes, MemorySegment memory);

    /** Frees the memory of a buffer that its user has closed. */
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
        call(request(IoType.FLUSH, 0, 0), null, 0);
    }

    @Override
    public final void discard(long offset, long length) throws IOException {
        call(request(IoType.DISCARD, offset, length), null, 0);
    }

    @Override
    public final void writeZeroes(long offset, long length) throws IOException {
        call(request(IoType.WRITE_ZEROES, offset, length), null, 0);
    }

    @Override
    public final boolean compare(long offset, MemorySegment expected) throws IOException {
        return transfer(IoType.COMPARE, offset, expected);
    }

    @Override
    public final boolean compare(long offset, byte[] expected) throws IOException {
        return compare(offset, MemorySegment.ofArray(expected));
    }

    @Override
    public final boolean compareAndWrite(long offset, MemorySegment expected, MemorySegment replacement)
            throws IOException {
        long lengthBytes = expected.byteSize();
        if (replacement.byteSize() != lengthBytes) {
            throw new IllegalArgumentException("the expected data and its replacement must have one length, not "
                    + lengthBytes + " and " + replacement.byteSize() + " bytes");
        }
        geometry().checkCompareAndWrite(offset, lengthBytes);
        MemorySegment both = MemorySegment.ofArray(new byte[2 * (int) lengthBytes]);
        both.copyFrom(expected).asSlice(lengthBytes).copyFrom(replacement);
        return transfer(IoType.COMPARE_AND_WRITE, offset, both);
    }

    @Override
    public final boolean compareAndWrite(long offset, byte[] expected, byte[] replacement) throws IOException {
        return compareAndWrite(offset, MemorySegment.ofArray(expected), MemorySegment.ofArray(replacement));
    }

    @Override
    public final void copy(long sourceOffset, long destinationOffset, long length) throws IOException {
        call(copyRequest(sourceOffset, destinationOffset, length), null, 0);
    }

    @Override
    public final void reserve(ReservationCommand command) throws IOException {
        call(reservationRequest(command), null, 0);
    }

    @Override
    public final ReservationReport reservations() throws IOException {
        enter();
        try {
            return readReport();
        } finally {
            calls.exit();
        }
    }

    @Override
    public final CompletableFuture<Void> readAsync(long offset, IoBuffer into) {
        return readAsync(offset, into, 0, into.sizeBytes());
    }

    @Override
    public final CompletableFuture<Void> readAsync(long offset, IoBuffer into, long bufferOffset, long length) {
        return callAsync(IoType.READ, offset, into, bufferOffset, length);
    }

    @Override
    public final CompletableFuture<Void> writeAsync(long offset, IoBuffer from) {
        return writeAsync(offset, from, 0, from.sizeBytes());
    }

    @Override
    public final CompletableFuture<Void> writeAsync(long offset, IoBuffer from, long bufferOffset, long length) {
        return callAsync(IoType.WRITE, offset, from, bufferOffset, length);
    }

    @Override
    public final CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from) {
        return writeDurablyAsync(offset, from, 0, from.sizeBytes());
    }

    @Override
    public final CompletableFuture<Void> writeDurablyAsync(long offset, IoBuffer from, long bufferOffset, long length) {
        return callAsync(IoType.WRITE_DURABLY, offset, from, bufferOffset, length);
    }

    @Override
    public final CompletableFuture<Void> flushAsync() {
        return callAsync(request(IoType.FLUSH, 0, 0));
    }

    @Override
    public final CompletableFuture<Void> discardAsync(long offset, long length) {
        return callAsync(request(IoType.DISCARD, offset, length));
    }

    @Override
    public final CompletableFuture<Void> writeZeroesAsync(long offset, long length) {
        return callAsync(request(IoType.WRITE_ZEROES, offset, length));
    }

    @Override
    public final CompletableFuture<Boolean> compareAsync(
            long offset, IoBuffer expected, long bufferOffset, long length) {
        DeviceBuffer buffer = checkBuffer(expected, bufferOffset, length);
        HandedOffRequest request = request(IoType.COMPARE, offset, length);
        return callAsync(request, buffer, bufferOffset, completer.comparisonOf(request));
    }

    @Override
    public final CompletableFuture<Boolean> compareAndWriteAsync(
            long offset, IoBuffer buffer, long bufferOffset, long length) {
        geometry().checkCompareAndWrite(offset, length);
        DeviceBuffer both = checkBuffer(buffer, bufferOffset, 2 * length);
        HandedOffRequest request = request(IoType.COMPARE_AND_WRITE, offset, 2 * length);
        return callAsync(request, both, bufferOffset, completer.comparisonOf(request));
    }

    @Override
    public final CompletableFuture<Void> copyAsync(long sourceOffset, long destinationOffset, long length) {
        return callAsync(copyRequest(sourceOffset, destinationOffset, length));
    }

    @Override
    public final CompletableFuture<Void> reserveAsync(ReservationCommand command) {
        return callAsync(reservationRequest(command));
    }

    /** It may have to wait for a bounce buffer, and to send two commands, so it takes a thread. */
    @Override
    public final CompletableFuture<ReservationReport> reservationsAsync() {
        return completer.resultOf(this::readReport);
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

    /** Undoes {@link #admit}, once the request's memory is its caller's again. */
    final void leave(HandedOffRequest request) {
        DeviceBuffer.releaseShared(request);
        calls.exit();
    }

    /** Runs a blocking call that has data. Returns false if it compares, and the device holds other data. */
    private boolean transfer(IoType type, long offsetBytes, MemorySegment memory) throws IOException {
        long lengthBytes = memory.byteSize();
        DeviceBuffer buffer = memory.isNative() ? buffers.get(memory.scope()) : null;
        if (buffer != null) {
            long bufferOffset = memory.address() - buffer.segment().address();
            checkBuffer(buffer, bufferOffset, lengthBytes);
            return call(request(type, offsetBytes, lengthBytes), buffer, bufferOffset);
        }
        geometry().check(offsetBytes, type.rangeBytes(lengthBytes));
        enter();
        try {
            return resultOf(type, offsetBytes, lengthBytes, executeOn(type, offsetBytes, memory));
        } finally {
            calls.exit();
        }
    }

    private boolean call(HandedOffRequest request, @Nullable DeviceBuffer buffer, long bufferOffset)
            throws IOException {
        admit(request, buffer, bufferOffset);
        try {
            execute(request);
        } finally {
            leave(request);
        }
        return resultOf(request.type, request.offsetBytes, request.lengthBytes, request.outcome);
    }

    private boolean resultOf(IoType type, long offsetBytes, long lengthBytes, int outcome) throws IOException {
        if (Outcome.isFailure(type, outcome)) {
            throw failure(type, offsetBytes, lengthBytes, outcome);
        }
        return outcome == Outcome.OK;
    }

    private CompletableFuture<Void> callAsync(HandedOffRequest request) {
        return callAsync(request, null, 0, completer.futureOf(request));
    }

    private CompletableFuture<Void> callAsync(
            IoType type, long offset, IoBuffer memory, long bufferOffset, long length) {
        DeviceBuffer buffer = checkBuffer(memory, bufferOffset, length);
        HandedOffRequest request = request(type, offset, length);
        return callAsync(request, buffer, bufferOffset, completer.futureOf(request));
    }

    /** The future exists before the call is counted, so a full heap cannot leave a counted call that never ends. */
    private <T> CompletableFuture<T> callAsync(
            HandedOffRequest request, @Nullable DeviceBuffer buffer, long bufferOffset, CompletableFuture<T> future) {
        try {
            admit(request, buffer, bufferOffset);
        } catch (ClosedChannelException e) {
            return CompletableFuture.failedFuture(e);
        }
        start(request);
        return future;
    }

    /** Counts the call as active, and marks its range of the buffer busy. */
    private void admit(HandedOffRequest request, @Nullable DeviceBuffer buffer, long bufferOffset)
            throws ClosedChannelException {
        enter();
        if (request.type == IoType.FLUSH) {
            beginFlush(request);
        } else if (buffer != null) {
            try {
                buffer.markBusyShared(request, bufferOffset);
            } catch (RuntimeException | Error e) {
                calls.exit();
                throw e;
            }
        }
    }

    private HandedOffRequest request(IoType type, long offsetBytes, long lengthBytes) {
        geometry().check(offsetBytes, type.rangeBytes(lengthBytes));
        return new HandedOffRequest(type, offsetBytes, lengthBytes);
    }

    private HandedOffRequest copyRequest(long sourceOffset, long destinationOffset, long length) {
        geometry().checkCopy(sourceOffset, destinationOffset, length);
        HandedOffRequest request = request(IoType.COPY, destinationOffset, length);
        request.sourceOffsetBytes = sourceOffset;
        return request;
    }

    private HandedOffRequest reservationRequest(ReservationCommand command) {
        HandedOffRequest request = request(IoType.RESERVE, 0, 0);
        request.reservation = ((EncodedReservationCommand) command).request();
        return request;
    }

    private ReservationReport readReport() throws IOException {
        MemorySegment report = fetchReport(FIRST_REPORT_BYTES);
        if (ReservationStatus.sizeBytes(report) > FIRST_REPORT_BYTES) {
            report = fetchReport(Math.min(geometry().maxTransferBytes(), BounceBufferPool.MAX_PIECE_BYTES));
        }
        try {
            return ReservationReport.parse(report);
        } catch (IllegalArgumentException e) {
            throw new CommandFailedException(
                    IoType.REPORT_RESERVATIONS.label + " on " + this + " failed: " + e.getMessage(), -1, false);
        }
    }

    private MemorySegment fetchReport(int lengthBytes) throws IOException {
        MemorySegment report = MemorySegment.ofArray(new byte[lengthBytes]);
        resultOf(IoType.REPORT_RESERVATIONS, 0, lengthBytes, executeOn(IoType.REPORT_RESERVATIONS, 0, report));
        return report;
    }
}
