package io.nvmf4j.cli.copy;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;

/** Where a copy writes. */
interface Sink extends Closeable {
    /** How many bytes fit, or {@code Long.MAX_VALUE} if there is no limit. */
    long capacityBytes() throws IOException;

    /** The offset in the storage at which the copy begins to write. */
    long startBytes();

    /** Reads a sample at {@link #startBytes}, for {@link SameStorageCheck}. */
    byte[] sample() throws IOException;

    /** Overwrites that sample, and flushes. */
    void replaceSample(byte[] bytes) throws IOException;

    /** Called before the first write. */
    default void begin() throws IOException {}

    /** Consumes the remaining bytes. The caller may reuse the buffer when this returns. */
    void write(ByteBuffer data) throws IOException;

    /** Writes any buffered bytes, and flushes. */
    void finish() throws IOException;
}
