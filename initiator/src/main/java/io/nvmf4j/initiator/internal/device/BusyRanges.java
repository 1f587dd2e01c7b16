package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.initiator.internal.model.IoType;
import org.jspecify.annotations.Nullable;

/**
 * A table of the blocks of one buffer that are in use by I/O. A polled queue has its own table, which only its thread
 * writes, so marking needs no atomic instruction. The other APIs share one table under the buffer's monitor. Every
 * caller reads all tables: one that may use a range has synchronized with its release, and so sees it free.
 *
 * <p>A range marks the block boundaries that lie within it. So ranges at any offset conflict only if they overlap.
 */
final class BusyRanges {
    /** Marks a block that a read is filling. A positive entry counts the writes that take their data from the block. */
    private static final int FILLING = -1;

    final DeviceBuffer buffer;

    /** Null for the shared table. */
    final @Nullable PolledQueue owner;

    private final int[] blocks;
    private final int blockShift;
    private int pending;

    BusyRanges(DeviceBuffer buffer, @Nullable PolledQueue owner, int blockSize) {
        this.buffer = buffer;
        this.owner = owner;
        this.blockShift = Integer.numberOfTrailingZeros(blockSize);
        this.blocks = new int[Math.toIntExact((buffer.sizeBytes() >> blockShift) + 1)];
    }

    /** Marks the range busy, or throws if it conflicts with a busy range in any of the tables. */
    void markBusy(BusyRanges[] tables, IoType type, long offsetBytes, long lengthBytes) {
        int first = firstBlock(offsetBytes);
        int end = first + (int) (lengthBytes >> blockShift);
        boolean fills = type.fillsMemory();
        for (BusyRanges table : tables) {
            int[] busy = table.blocks;
            for (int i = first; i < end; i++) {
                if ((fills ? busy[i] != 0 : busy[i] == FILLING) && !table.isRetired()) {
                    throw overlap(offsetBytes, lengthBytes);
                }
            }
        }
        add(first, end, fills ? FILLING : 1);
        pending++;
    }

    void release(ApiRequest request) {
        int first = firstBlock(request.memoryOffsetBytes);
        add(first, first + (int) (request.lengthBytes >> blockShift), request.type.fillsMemory() ? -FILLING : -1);
        pending--;
    }

    boolean isBusy() {
        return pending > 0 && !isRetired();
    }

    /** A closed queue drops its results, so its marks are never released and must be ignored. */
    boolean isRetired() {
        return owner != null && owner.isDrained();
    }

    private void add(int first, int end, int amount) {
        for (int i = first; i < end; i++) {
            blocks[i] += amount;
        }
    }

    private int firstBlock(long offsetBytes) {
        return (int) (offsetBytes + (1L << blockShift) - 1 >> blockShift);
    }

    private static IllegalStateException overlap(long offsetBytes, long lengthBytes) {
        return new IllegalStateException("the " + lengthBytes + " bytes at offset " + offsetBytes
                + " of the buffer are busy: wait until the operation that uses them has ended");
    }
}
