package io.nvmf4j.backends.memory;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.UUID;

/** A backend whose I/O never blocks, and so runs on the reactor itself. Its data and identity end with the process. */
abstract class InlineBackend implements ChannelBackend {
    /** The source of zeroes, because filling a range needs a slice, which allocates. One page stays in the L1 cache. */
    private static final MemorySegment ZEROES = Arena.global().allocate(Region.PAGE_BYTES, Region.PAGE_BYTES);

    private final String label;
    private final String identity;
    private final long sizeBytes;
    private final int blockSize;
    private final boolean readOnly;

    InlineBackend(String label, String identityPrefix, long sizeBytes, int blockSize, boolean readOnly) {
        BlockChecks.checkSize(sizeBytes, blockSize);
        this.label = label;
        this.identity = identityPrefix + UUID.randomUUID();
        this.sizeBytes = sizeBytes;
        this.blockSize = blockSize;
        this.readOnly = readOnly;
    }

    /** Copies a checked range of the disk into a segment. */
    abstract void load(long offsetBytes, MemorySegment into, long intoOffset, long lengthBytes);

    /** Copies from a segment into a checked range of the disk. */
    abstract void store(long offsetBytes, MemorySegment from, long fromOffset, long lengthBytes);

    /** Makes a checked range of the disk read as zeroes. */
    abstract void clear(long offsetBytes, long lengthBytes);

    /** Runs a request from a channel. Returns 0 or a positive errno. */
    private int run(BackendRequest request) {
        Span data = request.data;
        try {
            switch (request.operation) {
                case READ -> load(request.offsetBytes, data.region().segment(), data.offsetBytes(), data.lengthBytes());
                case WRITE ->
                    store(request.offsetBytes, data.region().segment(), data.offsetBytes(), data.lengthBytes());
                case DISCARD, WRITE_ZEROES -> clear(request.offsetBytes, request.lengthBytes);
                case FLUSH -> {}
            }
            return 0;
        } catch (IllegalStateException closed) {
            return Errno.ENODEV;
        }
    }

    @Override
    public BackendChannel openChannel(Reactor reactor, Region pool) throws IOException {
        checkRead(0, 0);
        return new InlineChannel(reactor, this::run);
    }

    @Override
    public long sizeBytes() {
        return sizeBytes;
    }

    @Override
    public int blockSize() {
        return blockSize;
    }

    @Override
    public String identity() {
        return identity;
    }

    @Override
    public boolean readOnly() {
        return readOnly;
    }

    @Override
    public boolean endsWithProcess() {
        return true;
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) throws IOException {
        checkRead(offsetBytes, into.byteSize());
        load(offsetBytes, into, 0, into.byteSize());
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) throws IOException {
        checkWrite(offsetBytes, from.byteSize());
        store(offsetBytes, from, 0, from.byteSize());
    }

    @Override
    public void writeZeroes(long offsetBytes, long lengthBytes) throws IOException {
        checkWrite(offsetBytes, lengthBytes);
        clear(offsetBytes, lengthBytes);
    }

    @Override
    public void flush() throws IOException {
        checkRead(0, 0);
    }

    @Override
    public void discard(long offsetBytes, long lengthBytes) throws IOException {
        writeZeroes(offsetBytes, lengthBytes);
    }

    void checkRead(long offsetBytes, long lengthBytes) throws IOException {
        BlockChecks.checkRange(this, offsetBytes, lengthBytes);
    }

    private void checkWrite(long offsetBytes, long lengthBytes) throws IOException {
        checkRead(offsetBytes, lengthBytes);
        if (readOnly) {
            throw new IOException("the backend is read-only");
        }
    }

    @Override
    public String toString() {
        return label + ", " + Text.bytes(sizeBytes) + (readOnly ? ", read-only" : "");
    }

    static void zero(MemorySegment segment, long offsetBytes, long lengthBytes) {
        for (long done = 0; done < lengthBytes; done += Region.PAGE_BYTES) {
            MemorySegment.copy(ZEROES, 0, segment, offsetBytes + done, Math.min(Region.PAGE_BYTES, lengthBytes - done));
        }
    }
}
