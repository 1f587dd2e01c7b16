package io.nvmf4j.backends.channel;

import java.lang.foreign.MemorySegment;

/**
 * A channel to storage that can compare and write in one step. Storage that several targets write at once needs it, since
 * a target can hold back only its own writes.
 */
public interface ComparingChannel extends BackendChannel {
    /** What a request completes with if the storage held other data. It is no error number. */
    int MISMATCH = 1 << 16;

    /**
     * Takes a write of one block, as {@link #submit} does, and stores it only if the block holds the expected data. No
     * other write to the block, from anywhere, may come between the two.
     *
     * @param expected heap memory that starts with the data, and is the channel's until the request completes
     */
    void compareAndWrite(BackendRequest write, MemorySegment expected);
}
