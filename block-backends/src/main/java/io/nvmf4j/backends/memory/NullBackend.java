package io.nvmf4j.backends.memory;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.Blocks;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.Text;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.UUID;

/** Drops what is written, and reads as zeroes. It has no state, so any thread may use it. */
public final class NullBackend implements ChannelBackend {
    /** Copied from, since a fill would need a slice, which allocates. One page stays in the first-level cache. */
    private static final MemorySegment ZEROES = Arena.global().allocate(Region.PAGE_BYTES, Region.PAGE_BYTES);

    private final long sizeBytes;
    private final int blockSize;
    private final String identity = "null:" + UUID.randomUUID();

    public NullBackend(long sizeBytes, int blockSize) {
        Blocks.checkSize(sizeBytes, blockSize);
        this.sizeBytes = sizeBytes;
        this.blockSize = blockSize;
    }

    static void zero(MemorySegment segment, long offsetBytes, long lengthBytes) {
        for (long done = 0; done < lengthBytes; done += Region.PAGE_BYTES) {
            MemorySegment.copy(ZEROES, 0, segment, offsetBytes + done, Math.min(Region.PAGE_BYTES, lengthBytes - done));
        }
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
    public boolean endsWithProcess() {
        return true;
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) {
        Blocks.checkRange(this, offsetBytes, into.byteSize());
        into.fill((byte) 0);
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) {
        Blocks.checkRange(this, offsetBytes, from.byteSize());
    }

    @Override
    public void flush() {}

    @Override
    public void discard(long offsetBytes, long lengthBytes) {
        Blocks.checkRange(this, offsetBytes, lengthBytes);
    }

    @Override
    public void writeZeroes(long offsetBytes, long lengthBytes) {
        Blocks.checkRange(this, offsetBytes, lengthBytes);
    }

    @Override
    public BackendChannel openChannel(Reactor reactor, Region pool) {
        return new InlineChannel(reactor) {
            @Override
            int run(BackendRequest request) {
                if (request.operation == BackendRequest.Operation.READ) {
                    Span data = request.data;
                    zero(data.region().segment(), data.offsetBytes(), data.lengthBytes());
                }
                return 0;
            }
        }.start();
    }

    @Override
    public String toString() {
        return "null device, " + Text.bytes(sizeBytes);
    }
}
