package io.nvmf4j.interop.sim.storage;

import io.nvmf4j.interop.sim.world.World;
import java.util.Arrays;
import java.util.UUID;

/** Storage with a volatile cache, which outlives the daemons that open it. */
public final class Disk {
    public final int blockSize;

    /** The namespace UUID that the configuration gives it. */
    public UUID uuid;

    /** This and the next two count the active faults of their kind. */
    public int slow;

    public int full;
    public int flaky;
    public boolean nextSyncFails;

    /** Whether a request has failed or a cache was lost. Only then may a target report either. */
    public boolean hasMisbehaved;

    final World world;
    final int number;
    final DiskHistory history;
    final long slowestNanos;

    /** What a read gives. */
    final long[] cached = new long[BlockValues.MAX_COUNT];

    /** What is sure to survive a reboot. */
    final long[] stable = new long[BlockValues.MAX_COUNT];

    /** The backend that has it locked, or null. */
    DiskBackend holder;

    /** The cache identity that the next backend reports. */
    int cacheNumber;

    int delayedRequests;

    /** When it was last reopened after a truncation. */
    long renewedAt;

    private int blockCount;
    private int copies;
    private boolean deleted;
    private boolean isShort;

    /** A truncation before the storage is first served cannot be detected, so it does not count. */
    private boolean wasOpened;

    /** How often it was reopened after a truncation, which makes it another disk. The next counts this copy alone. */
    private int generation;

    private int truncations;

    Disk(World world, int number, int blockSize, int blockCount, long slowestNanos) {
        this.world = world;
        this.number = number;
        this.history = new DiskHistory(world, number);
        this.blockSize = blockSize;
        this.blockCount = blockCount;
        this.slowestNanos = slowestNanos;
        this.uuid = new UUID(2, number);
        Arrays.setAll(cached, block -> BlockValues.value(0, number, block));
        Arrays.setAll(stable, block -> cached[block]);
    }

    public int blockCount() {
        return blockCount;
    }

    public int generation() {
        return generation;
    }

    public boolean isDeleted() {
        return deleted;
    }

    /** Whether it can be opened: it has a name, and nobody holds its lock. */
    public boolean isAvailable() {
        return !deleted && holder == null;
    }

    public DiskBackend open() {
        wasOpened = true;
        if (isShort) {
            isShort = false;
            generation++;
            truncations++;
            renewedAt = world.nextOrder();
        }
        holder = new DiskBackend(this, "disk " + number + ", copy " + copies, "cache " + cacheNumber, truncations);
        return holder;
    }

    public void grow() {
        blockCount = Math.min(blockCount + 2, BlockValues.MAX_COUNT);
    }

    /** Deletes the file. An open backend can go on reading and writing it, but no flush succeeds. */
    public void delete() {
        deleted = true;
        hasMisbehaved = true;
        if (holder != null) {
            holder.failFlushes("the file was deleted");
        }
    }

    /** Cuts off the end, which reads as zeroes once the disk has been opened again. */
    public void truncate() {
        int blocksLeft = world.random.nextInt(blockCount);
        world.note(this + " is cut to " + blocksLeft + " blocks");
        history.onTruncated(blocksLeft);
        isShort = wasOpened;
        hasMisbehaved = true;
        cacheNumber++;
        Arrays.fill(cached, blocksLeft, BlockValues.MAX_COUNT, BlockValues.ZEROES);
        Arrays.fill(stable, blocksLeft, BlockValues.MAX_COUNT, BlockValues.ZEROES);
        if (holder != null) {
            holder.onTruncated(blocksLeft);
        }
    }

    /** Moves the data to other storage, while nobody has it open. The target must then assume a lost cache. */
    public void moveToCopy() {
        copies++;
        wasOpened = false;
        isShort = false;
        truncations = 0;
        hasMisbehaved = true;
        System.arraycopy(cached, 0, stable, 0, cached.length);
    }

    /** Records what it holds after a call that promised durability. */
    void observe(Call call) {
        history.observe(cached.clone(), stable.clone(), () -> "after " + call);
    }

    void verify() {
        history.observe(cached, stable, () -> "at the end");
        history.verify();
    }

    void reboot() {
        cacheNumber++;
        loseCache();
    }

    /** Each unflushed block was either written back by chance, or is gone. */
    void loseCache() {
        history.onCacheLost();
        hasMisbehaved = true;
        boolean lost = false;
        for (int block = 0; block < blockCount; block++) {
            stable[block] = world.oneIn(4) ? cached[block] : stable[block];
            lost |= cached[block] != stable[block];
            cached[block] = stable[block];
        }
        if (lost) {
            world.note(this + " loses unflushed data");
            world.counts.count("disk: unflushed data lost");
        }
    }

    int dirtyBlocks() {
        int mask = 0;
        for (int block = 0; block < blockCount; block++) {
            mask |= cached[block] != stable[block] ? 1 << block : 0;
        }
        return mask;
    }

    @Override
    public String toString() {
        return "disk " + number;
    }
}
