package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.device.DeviceBuffer;
import java.lang.foreign.MemorySegment;

/**
 * Memory that one device transfers without a copy. Thread-safe.
 *
 * <p>A range is busy from the call that uses it until the operation ends, even if the caller completes or drops the
 * future. Operations may use different ranges at once, and writes may share a range. Any other use of a busy range
 * throws an {@link IllegalStateException}.
 */
public sealed interface IoBuffer extends AutoCloseable permits DeviceBuffer {
    /** The memory, page-aligned. Any access to it after {@link #close} throws. */
    MemorySegment segment();

    long sizeBytes();

    /**
     * Frees the memory. A second call does nothing.
     *
     * @throws IllegalStateException if any range is busy
     */
    @Override
    void close();
}
