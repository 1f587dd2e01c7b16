package io.nvmf4j.interop.sim.storage;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.interop.sim.world.World;
import java.io.IOException;
import java.util.Optional;

/**
 * One target process's backend on a disk. It behaves as a file backend does. Requests take effect in any order, and
 * their memory is accessed only at that moment.
 */
public final class DiskBackend extends SimulatedBackend implements RestartIdentity {
    public final Disk disk;

    private final World world;
    private final String identity;
    private final String cacheIdentity;
    private final int truncations;

    /** After one failed sync, every flush fails until the storage is reopened. */
    private String flushFailure;

    /** Once killed, no new request reaches the disk, and an earlier one may or may not. */
    private boolean killed;

    private int readableBlocks = BlockValues.MAX_COUNT;
    private int outstanding;

    DiskBackend(Disk disk, String identity, String cacheIdentity, int truncations) {
        this.truncations = truncations;
        this.disk = disk;
        this.world = disk.world;
        this.identity = identity;
        this.cacheIdentity = cacheIdentity;
    }

    public boolean isOpen() {
        return disk.holder == this;
    }

    public void kill() {
        killed = true;
    }

    void failFlushes(String reason) {
        flushFailure = flushFailure == null ? reason : flushFailure;
    }

    void onTruncated(int blocksLeft) {
        readableBlocks = Math.min(readableBlocks, blocksLeft);
        failFlushes("the file was truncated");
    }

    @Override
    protected void start(BackendRequest request, Reactor reactor) {
        if (!isOpen()) {
            world.fail("a closed backend got a request");
        }
        boolean submittedAlive = !killed;
        boolean delayed = disk.slow > 0 && world.oneIn(2);
        int covered = disk.dirtyBlocks();
        if (delayed) {
            world.counts.count("disk: request delayed");
            disk.delayedRequests++;
        }
        outstanding++;
        long delayNanos = delayed
                ? world.randomNanos(disk.slowestNanos / 100, disk.slowestNanos)
                : world.random.nextLong(100 * MICROSECOND);
        world.after(delayNanos, () -> {
            int errno = submittedAlive && (!killed || world.oneIn(2)) ? perform(request, covered) : 0;
            outstanding--;
            disk.delayedRequests -= delayed ? 1 : 0;
            reactor.execute(() -> request.onComplete(errno));
        });
    }

    private int perform(BackendRequest request, int covered) {
        if (request.operation == Operation.FLUSH) {
            world.note(disk + ": FLUSH");
            return sync(covered);
        }
        int first = (int) (request.offsetBytes / disk.blockSize);
        int count = (int) (request.lengthBytes / disk.blockSize);
        int errno = 0;
        if (first + count > disk.blockCount()) {
            world.fail("misplaced data: " + disk + " got a request beyond its end");
            return Errno.EIO;
        } else if (disk.full > 0 && request.operation == Operation.WRITE) {
            world.counts.count("disk: write refused for lack of space");
            errno = Errno.ENOSPC;
        } else if ((disk.flaky > 0 && world.oneIn(2))
                || (request.operation == Operation.READ && first + count > readableBlocks)) {
            world.counts.count("disk: request failed");
            errno = Errno.EIO;
        }
        disk.hasMisbehaved |= errno != 0;
        int done = errno == 0 ? count : world.random.nextInt(count + 1);
        for (int i = 0; i < done; i++) {
            transfer(request, first + i, (long) i * disk.blockSize);
        }
        world.note(disk + ": " + request.operation + " " + first + "+" + done + " errno " + errno + ", first holds "
                + BlockValues.callOf(disk.cached[first]));
        return errno == 0 && request.durable ? sync((1 << count) - 1 << first) : errno;
    }

    private void transfer(BackendRequest request, int block, long offsetBytes) {
        long[] cached = disk.cached;
        switch (request.operation) {
            case READ -> BlockValues.fill(request.data.slice().asSlice(offsetBytes, disk.blockSize), cached[block]);
            case WRITE -> {
                cached[block] = BlockValues.read(request.data.slice().asSlice(offsetBytes, disk.blockSize));
                disk.history.onWritten(block, cached[block]);
            }
            case WRITE_ZEROES -> cached[block] = BlockValues.ZEROES;
            case DISCARD -> cached[block] = world.oneIn(2) ? BlockValues.ZEROES : cached[block];
            case FLUSH -> throw new IllegalArgumentException("a flush has no blocks");
        }
    }

    private int sync(int blocks) {
        if (disk.nextSyncFails && flushFailure == null) {
            disk.nextSyncFails = false;
            failFlushes("a sync failed");
            world.counts.count("disk: sync failed");
            disk.loseCache();
        }
        for (int block = 0; block < disk.blockCount() && flushFailure == null; block++) {
            disk.stable[block] = (blocks >> block & 1) != 0 ? disk.cached[block] : disk.stable[block];
        }
        return flushFailure == null ? 0 : Errno.EIO;
    }

    @Override
    public void flush() throws IOException {
        if (!killed && sync(disk.dirtyBlocks()) != 0) {
            throw new IOException(flushFailure);
        }
    }

    @Override
    public void close() {
        if (outstanding != 0) {
            world.fail("the backend of " + disk + " was closed under " + outstanding + " requests");
        }
        if (isOpen()) {
            disk.holder = null;
            // A file's backend records each sync, so its next run knows of one that failed under a kill.
            disk.cacheNumber += killed && flushFailure != null ? 1 : 0;
        }
    }

    @Override
    public long sizeBytes() {
        return (long) disk.blockCount() * disk.blockSize;
    }

    @Override
    public int blockSize() {
        return disk.blockSize;
    }

    @Override
    public String identity() {
        return identity;
    }

    @Override
    public String lockIdentity() {
        return identity;
    }

    @Override
    public String cacheIdentity() {
        return cacheIdentity;
    }

    @Override
    public int truncations() {
        return truncations;
    }

    @Override
    public boolean mayHaveLostWrites() {
        return flushFailure != null;
    }

    @Override
    public Optional<String> flushFailure() {
        return Optional.ofNullable(flushFailure);
    }

    @Override
    public boolean isReplaced() {
        return disk.isDeleted();
    }
}
