package io.nvmf4j.cli.copy;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;

/** Where a copy reads. */
interface Source extends Closeable {
    long UNKNOWN = -1;

    /** How many bytes there are to copy, or {@link #UNKNOWN}. */
    long sizeBytes();

    /**
     * Reads a sample for {@link SameStorageCheck}. The position counts from the start of the storage, not of the copy.
     */
    byte[] sample(long positionBytes) throws IOException;

    /** Returns the next bytes, which stay valid until the next call. An empty buffer means the end. */
    ByteBuffer next() throws IOException;
}
