package io.nvmf4j.interop.sim;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.backends.channel.Continuity;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * Storage with a volatile cache, which outlives the daemons that open it. The world's thread owns it. Requests take
 * effect in any order, and their memory is used only then.
 */
final class Disk {
    /** What a read gives. */
    final long[] cached = new long[Blocks.COUNT];

    /** What is sure to survive a reboot. */
    final long[] stable = new long[Blocks.COUNT];

    /** Each counts the faults of its kind that are in force. */
    int slow;

    int full;
    int flaky;
    boolean nextSyncFails;

    /** Whether a request has failed or a cache was lost, which alone entitles a target to say so. */
    boolean hasMisbehaved;

    private final World world;
    private final History history;
    private final int blockSize;
    private final long slowestNanos;
    private int boots;

    Disk(World world, History history, int blockSize, long slowestNanos) {
        this.world = world;
        this.history = history;
        this.blockSize = blockSize;
        this.slowestNanos = slowestNanos;
        Arrays.setAll(cached, block -> Blocks.value(0, block));
        Arrays.setAll(stable, block -> cached[block]);
    }

    void reboot() {
        boots++;
        loseCache();
    }

    /** Each unflushed block was either written back by chance, or is gone. */
    private void loseCache() {
        history.onCacheLost();
        hasMisbehaved = true;
        boolean lost = false;
        for (int block = 0; block < Blocks.COUNT; block++) {
            stable[block] = world.oneIn(4) ? cached[block] : stable[block];
            lost |= cached[block] != stable[block];
            cached[block] = stable[block];
        }
        if (lost) {
            world.note("the disk loses unflushed data");
            world.tally.count("disk: unflushed data lost");
        }
    }

    private int dirtyBlocks() {
        int mask = 0;
        for (int block = 0; block < Blocks.COUNT; block++) {
            mask |= cached[block] != stable[block] ? 1 << block : 0;
        }
        return mask;
    }

    /** One daemon's hold on the disk. */
    final class Handle implements ChannelBackend, Continuity {
        /** As with a file, the first failed sync stands until the storage is opened again. */
        boolean syncFailed;

        /** From now on nothing reaches the disk but some of what was submitted before. */
        boolean killed;

        private int outstanding;

        @Override
        public BackendChannel openChannel(Reactor reactor, Region pool) {
            return new BackendChannel() {
                @Override
                public void submit(BackendRequest request) {
                    start(request, reactor);
                }

                @Override
                public void close() {}
            };
        }

        private void start(BackendRequest request, Reactor reactor) {
            boolean submittedAlive = !killed;
            boolean delayed = slow > 0 && world.oneIn(2);
            int covered = dirtyBlocks();
            if (delayed) {
                world.tally.count("disk: request delayed");
            }
            outstanding++;
            long delayNanos = delayed
                    ? world.span(slowestNanos / 100, slowestNanos)
                    : world.random.nextLong(100 * World.MICROSECOND);
            world.after(delayNanos, () -> {
                int errno = submittedAlive && (!killed || world.oneIn(2)) ? perform(request, covered) : 0;
                outstanding--;
                reactor.execute(() -> request.onComplete(errno));
            });
        }

        private int perform(BackendRequest request, int covered) {
            if (request.operation == Operation.FLUSH) {
                world.note("disk: FLUSH");
                return sync(covered);
            }
            int first = (int) (request.offsetBytes / blockSize);
            int count = (int) (request.lengthBytes / blockSize);
            int errno = 0;
            if (full > 0 && request.operation == Operation.WRITE) {
                world.tally.count("disk: write refused for lack of space");
                errno = Errno.ENOSPC;
            } else if (flaky > 0 && world.oneIn(2)) {
                world.tally.count("disk: request failed");
                errno = Errno.EIO;
            }
            hasMisbehaved |= errno != 0;
            int done = errno == 0 ? count : world.random.nextInt(count + 1);
            for (int i = 0; i < done; i++) {
                transfer(request, first + i, (long) i * blockSize);
            }
            world.note("disk: " + request.operation + " " + first + "+" + done + " errno " + errno + ", first holds "
                    + (cached[first] >> 16));
            return errno == 0 && request.durable ? sync((1 << count) - 1 << first) : errno;
        }

        private void transfer(BackendRequest request, int block, long offsetBytes) {
            switch (request.operation) {
                case READ -> Blocks.fill(request.data.slice().asSlice(offsetBytes, blockSize), cached[block]);
                case WRITE -> cached[block] = Blocks.read(request.data.slice().asSlice(offsetBytes, blockSize));
                case WRITE_ZEROES -> cached[block] = Blocks.ZEROES;
                case DISCARD -> cached[block] = world.oneIn(2) ? Blocks.ZEROES : cached[block];
                case FLUSH -> throw new IllegalArgumentException("a flush has no blocks");
            }
            if (!Blocks.belongsAt(cached[block], block)) {
                world.fail("block " + block + " was given " + Blocks.describe(cached[block]));
            }
        }

        private int sync(int blocks) {
            if (nextSyncFails && !syncFailed) {
                nextSyncFails = false;
                syncFailed = true;
                world.tally.count("disk: sync failed");
                loseCache();
            }
            for (int block = 0; block < Blocks.COUNT && !syncFailed; block++) {
                stable[block] = (blocks >> block & 1) != 0 ? cached[block] : stable[block];
            }
            return syncFailed ? Errno.EIO : 0;
        }

        @Override
        public void flush() throws IOException {
            if (!killed && sync(dirtyBlocks()) != 0) {
                throw new IOException("the sync failed");
            }
        }

        @Override
        public void close() {
            if (outstanding != 0) {
                world.fail("the backend was closed under " + outstanding + " requests");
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
        public long sizeBytes() {
            return (long) Blocks.COUNT * blockSize;
        }

        @Override
        public int blockSize() {
            return blockSize;
        }

        @Override
        public String identity() {
            return "simulated disk";
        }

        @Override
        public String lockIdentity() {
            return identity();
        }

        @Override
        public String cacheIdentity() {
            return "boot " + boots;
        }

        @Override
        public boolean mayHaveLostWrites() {
            return syncFailed;
        }
    }
}
