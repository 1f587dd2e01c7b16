package io.nvmf4j.tcp.socket;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** A reusable list of memory ranges, laid out as an array of struct iovec. One thread owns it. */
public final class IoVector {
    /** Linux's IOV_MAX. */
    public static final int MAX_RANGES = 1024;

    private static final long RANGE_BYTES = 16;

    private final MemorySegment ranges;
    private int count;

    public IoVector(int capacity) {
        ranges = Arena.ofAuto().allocate(capacity * RANGE_BYTES, Long.BYTES);
    }

    public IoVector clear() {
        count = 0;
        return this;
    }

    public IoVector add(long address, long lengthBytes) {
        ranges.set(JAVA_LONG, count * RANGE_BYTES, address);
        ranges.set(JAVA_LONG, count * RANGE_BYTES + Long.BYTES, lengthBytes);
        count++;
        return this;
    }

    public int count() {
        return count;
    }

    public long address(int index) {
        return ranges.get(JAVA_LONG, index * RANGE_BYTES);
    }

    public long lengthBytes(int index) {
        return ranges.get(JAVA_LONG, index * RANGE_BYTES + Long.BYTES);
    }

    long arrayAddress() {
        return ranges.address();
    }
}
