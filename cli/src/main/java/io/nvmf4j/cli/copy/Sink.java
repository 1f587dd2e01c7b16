package io.nvmf4j.cli.copy;

import java.io.Closeable;
import java.io.IOException;
import java.nio.ByteBuffer;

/** Where a copy writes. One thread uses it. */
public interface Sink extends Closeable {
    /** How many bytes fit: {@code Long.MAX_VALUE} if it has no end. */
    long capacityBytes() throws IOException;

    /** Where on its storage the copy begins. */
    long startBytes();

    /** What the storage now holds there. See {@link Overlap}. */
    byte[] sample() throws IOException;

    /** Writes other bytes in place of the sample, durably. */
    void replaceSample(byte[] bytes) throws IOException;

    /** Called before the first write. */
    default void begin() throws IOException {}

    /** Takes all the remaining bytes. The buffer is the caller's again when it returns. */
    void write(ByteBuffer data) throws IOException;

    /** Writes what is held back, and makes everything durable. */
    void finish() throws IOException;
}
