package io.nvmf4j.interop.fuzz;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.interop.sim.storage.SimulatedBackend;
import io.nvmf4j.interop.sim.world.World;

/** A disk that keeps nothing, and fails the run on a request that the target should have refused. */
final class CheckingBackend extends SimulatedBackend {
    static final long SIZE_BYTES = 64 << 20;

    long delayNanos;

    private final World world;
    private final int blockSize;
    private final boolean readOnly;
    private int outstanding;

    CheckingBackend(World world, int blockSize, boolean readOnly) {
        this.world = world;
        this.blockSize = blockSize;
        this.readOnly = readOnly;
    }

    @Override
    protected void start(BackendRequest request, Reactor reactor) {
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
