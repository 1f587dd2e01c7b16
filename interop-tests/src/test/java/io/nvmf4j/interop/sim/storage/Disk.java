package io.nvmf4j.interop.sim.storage;

import io.nvmf4j.interop.sim.world.World;
import java.util.Arrays;
import java.util.UUID;

/** Storage with a volatile cache, which outlives the daemons that open it. The world's thread owns it. */
public final class Disk {
    public final int blockSize;

    /** What the configuration calls it. */
    public UUID uuid;

    /** Each counts the faults of its kind that are in force. */
    public int slow;

    public int full;
    public int flaky;
    public boolean nextSyncFails;

    /** Whether a request has failed or a cache was lost, which alone entitles a target to say so. */
    public boolean hasMisbehaved;

    final World world;
    final int number;
    final History history;
    final long slowestNanos;

    /** What a read gives. */
    final long[] cached = new long[Blocks.MAX_COUNT];

    /** What is sure to survive a reboot. */
    final long[] stable = new long[Blocks.MAX_COUNT];

    /** The backend that has it locked, or null. */
    DiskBackend holder;

    /** Names the cache for the next backend. */
    int cacheNumber;

    int delayedRequests;

    /** When it last became another disk. */
    long renewedAt;

    private int blockCount;
    private int copies;
    private boolean deleted;
    private boolean isShort;

    /** Nobody can tell that storage was truncated before it was first served. */
    private boolean wasOpened;

    /** How often it was opened after a truncation, which makes it another disk: in all, and on its present storage. */
    private int generation;

    private int truncations;

    Disk(World world, int number, int blockSize, int blockCount, long slowestNanos) {
        this.world = world;
        this.number = number;
        this.history = new History(world, number);
        this.blockSize = blockSize;
        this.blockCount = blockCount;
        this.slowestNanos = slowestNanos;
        this.uuid = new UUID(2, number);
        Arrays.setAll(cached, block -> Blocks.value(0, number, block));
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
        blockCount = Math.min(blockCount + 2, Blocks.MAX_COUNT);
    }

    /** Its holder can go on reading and writing it, but no flush succeeds. */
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
        Arrays.fill(cached, blocksLeft, Blocks.MAX_COUNT, Blocks.ZEROES);
        Arrays.fill(stable, blocksLeft, Blocks.MAX_COUNT, Blocks.ZEROES);
        if (holder != null) {
            holder.onTruncated(blocksLeft);
        }
    }

    /** Moves the data to other storage, while nobody has it open. The target cannot vouch for the old storage's cache. */
    public void moveToCopy() {
        copies++;
        wasOpened = false;
        isShort = false;
        truncations = 0;
        hasMisbehaved = true;
        System.arraycopy(cached, 0, stable, 0, cached.length);
    }

    /** Records what it holds after a call that promised durability. */
    void lookAt(Call call) {
        history.lookAt(cached.clone(), stable.clone(), () -> "after " + call);
    }

    void judge() {
        history.lookAt(cached, stable, () -> "at the end");
        history.judge();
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
            world.tally.count("disk: unflushed data lost");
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
