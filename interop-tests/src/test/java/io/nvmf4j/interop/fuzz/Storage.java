package io.nvmf4j.interop.fuzz;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.interop.sim.world.World;
import java.lang.foreign.MemorySegment;

/** A disk that keeps nothing, and fails the run on a request that the target should have refused. */
final class Storage implements ChannelBackend {
    static final long SIZE_BYTES = 64 << 20;

    long delayNanos;

    private final World world;
    private final int blockSize;
    private final boolean readOnly;
    private int outstanding;

    Storage(World world, int blockSize, boolean readOnly) {
        this.world = world;
        this.blockSize = blockSize;
        this.readOnly = readOnly;
    }

    @Override
    public BackendChannel openChannel(Reactor reactor, Region pool) {
        return new BackendChannel() {
            @Override
            public void submit(BackendRequest request) {
                check(request);
                outstanding++;
                world.after(delayNanos, () -> {
                    if (request.operation == Operation.READ) {
                        request.data.slice().fill((byte) 0);
                    }
                    outstanding--;
                    reactor.execute(() -> request.onComplete(0));
                });
            }

            @Override
            public void close() {}
        };
    }

    private void check(BackendRequest request) {
        long offset = request.offsetBytes;
        long length = request.lengthBytes;
        boolean reads = request.operation == Operation.READ;
        boolean fits = ((offset | length) & (Long.MIN_VALUE | blockSize - 1)) == 0 && length <= SIZE_BYTES - offset;
        boolean lacksData = (reads || request.operation == Operation.WRITE) && request.data.lengthBytes() != length;
        if (request.operation != Operation.FLUSH && (!fits || lacksData || (readOnly && !reads))) {
            world.fail(identity() + " was asked to " + request.operation + " " + length + " bytes at " + offset);
        }
    }

    @Override
    public void close() {
        if (outstanding != 0) {
            world.fail(identity() + " was closed under " + outstanding + " requests");
        }
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) {
        throw new UnsupportedOperationException("the target reads through channels");
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) {
        throw new UnsupportedOperationException("the target writes through channels");
    }

    @Override
    public void flush() {}

    @Override
    public long sizeBytes() {
        return SIZE_BYTES;
    }

    @Override
    public int blockSize() {
        return blockSize;
    }

    @Override
    public boolean readOnly() {
        return readOnly;
    }

    @Override
    public String identity() {
        return readOnly ? "the read-only disk" : "the disk";
    }
}
