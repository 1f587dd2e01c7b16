package io.nvmf4j.cli.copy;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;

/** Where a copy writes. One thread uses it. */
public interface Sink extends Closeable {
    /** How many bytes fit: {@code Long.MAX_VALUE} if it has no end. */
    long capacityBytes() throws IOException;

    /** Takes all the remaining bytes. The buffer is the caller's again when it returns. */
    void write(ByteBuffer data) throws IOException;

    /** Writes what is held back, and makes everything durable. */
    void finish() throws IOException;
}
