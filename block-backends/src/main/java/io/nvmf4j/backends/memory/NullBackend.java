package io.nvmf4j.backends.memory;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.memory.Span;
import java.io.IOException;
import java.lang.foreign.MemorySegment;

/** Drops what is written, and reads as zeroes. It has no state, so any thread may use it. */
public final class NullBackend extends InlineBackend {
    public NullBackend(long sizeBytes, int blockSize, boolean readOnly) {
        super("null:", sizeBytes, blockSize, readOnly);
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        checkRead(offsetBytes, into.byteSize());
        into.fill((byte) 0);
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) throws IOException {
        checkWrite(offsetBytes, from.byteSize());
    }

    @Override
    public void writeZeroes(long offsetBytes, long lengthBytes) throws IOException {
        checkWrite(offsetBytes, lengthBytes);
    }

    @Override
    int run(BackendRequest request) {
        if (request.operation == BackendRequest.Operation.READ) {
            Span data = request.data;
            zero(data.region().segment(), data.offsetBytes(), data.lengthBytes());
        }
        return 0;
    }

    @Override
    public String toString() {
        return describe("null device");
    }
}
