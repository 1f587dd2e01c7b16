package io.nvmf4j.cli.copy;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;

/** Where a copy reads. One thread uses it. */
public interface Source extends Closeable {
    long UNKNOWN = -1;

    /** How many bytes it will give, or {@link #UNKNOWN}. */
    long sizeBytes();

    /** What the storage now holds at this distance from its own start, whatever is being copied. See {@link Overlap}. */
    byte[] sample(long positionBytes) throws IOException;

    /** The next bytes, which are the caller's until the next call. None means the end. */
    ByteBuffer next() throws IOException;
}
