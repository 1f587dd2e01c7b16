package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.ReservationCommand;
import io.nvmf4j.initiator.ReservationReport;
import io.nvmf4j.initiator.internal.model.EncodedReservationCommand;
import io.nvmf4j.initiator.internal.model.IoType;
import io.nvmf4j.initiator.internal.model.ParsedReservationReport;
import io.nvmf4j.proto.ReservationRequest;
import io.nvmf4j.proto.ReservationStatus;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.ClosedChannelException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Function;

/** Adds compares, copies and reservations to the blocking and future fronts. Thread-safe. */
public abstract sealed class ClusterDevice extends AbstractDevice permits MemoryDevice, RemoteDevice {
    /** Room for 63 registrants. */
    private static final int FIRST_REPORT_BYTES = 4096;

    private interface Admission {
        HandedOffRequest admit() throws ClosedChannelException;
    }

    ClusterDevice(Executor callbacks) {
        super(callbacks);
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
        call(admitCopy(sourceOffset, destinationOffset, length));
    }

    @Override
    public final void reserve(ReservationCommand command) throws IOException {
        call(admitReservation(command));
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
    public final CompletableFuture<Boolean> compareAsync(
            long offset, IoBuffer expected, long bufferOffset, long length) {
        DeviceBuffer buffer = checkBuffer(expected, bufferOffset, length);
        return begin(() -> admit(IoType.COMPARE, offset, length, buffer, bufferOffset), completer::comparisonOf);
    }

    @Override
    public final CompletableFuture<Boolean> compareAndWriteAsync(
            long offset, IoBuffer buffer, long bufferOffset, long length) {
        geometry().checkCompareAndWrite(offset, length);
        DeviceBuffer both = checkBuffer(buffer, bufferOffset, 2 * length);
        return begin(
                () -> admit(IoType.COMPARE_AND_WRITE, offset, 2 * length, both, bufferOffset), completer::comparisonOf);
    }

    @Override
    public final CompletableFuture<Void> copyAsync(long sourceOffset, long destinationOffset, long length) {
        return begin(() -> admitCopy(sourceOffset, destinationOffset, length), completer::futureOf);
    }

    @Override
    public final CompletableFuture<Void> reserveAsync(ReservationCommand command) {
        return begin(() -> admitReservation(command), completer::futureOf);
    }

    /** It may have to wait for memory, and to ask twice, so it takes a thread. */
    @Override
    public final CompletableFuture<ReservationReport> reservationsAsync() {
        return calls.tryEnter()
                ? completer.resultOf(this::readReport)
                : CompletableFuture.failedFuture(new ClosedChannelException());
    }

    private HandedOffRequest admitCopy(long sourceBytes, long destinationBytes, long lengthBytes)
            throws ClosedChannelException {
        geometry().checkCopy(sourceBytes, destinationBytes, lengthBytes);
        HandedOffRequest request = admit(IoType.COPY, destinationBytes, lengthBytes, null, 0);
        request.sourceOffsetBytes = sourceBytes;
        return request;
    }

    private HandedOffRequest admitReservation(ReservationCommand command) throws ClosedChannelException {
        ReservationRequest asked = ((EncodedReservationCommand) command).request();
        HandedOffRequest request = admit(IoType.RESERVE, 0, 0, null, 0);
        request.reservation = asked;
        return request;
    }

    private <T> CompletableFuture<T> begin(
            Admission admission, Function<HandedOffRequest, CompletableFuture<T>> futureOf) {
        try {
            HandedOffRequest request = admission.admit();
            CompletableFuture<T> future = futureOf.apply(request);
            start(request);
            return future;
        } catch (ClosedChannelException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private ReservationReport readReport() throws IOException {
        MemorySegment report = fetchReport(FIRST_REPORT_BYTES);
        if (ReservationStatus.sizeBytes(report) > FIRST_REPORT_BYTES) {
            report = fetchReport(Math.min(geometry().maxTransferBytes(), BounceBufferPool.MAX_PIECE_BYTES));
        }
        try {
            return ParsedReservationReport.parse(report);
        } catch (IllegalArgumentException e) {
            throw new CommandFailedException(
                    IoType.REPORT_RESERVATIONS.label + " on " + this + " failed: " + e.getMessage(), -1, false);
        }
    }

    private MemorySegment fetchReport(int lengthBytes) throws IOException {
        MemorySegment report = MemorySegment.ofArray(new byte[lengthBytes]);
        resultOf(IoType.REPORT_RESERVATIONS, 0, lengthBytes, bounce(IoType.REPORT_RESERVATIONS, 0, report));
        return report;
    }
}
