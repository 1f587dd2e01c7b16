package io.nvmf4j.interop.sim.storage;

import io.nvmf4j.interop.sim.world.World;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;

/** Every disk that the target's machine has had. */
public final class Disks {
    private final World world;
    private final int blockSize;
    private final long slowestNanos;
    private final List<Disk> all = new ArrayList<>();

    public Disks(World world, int blockSize, long slowestNanos) {
        this.world = world;
        this.blockSize = blockSize;
        this.slowestNanos = slowestNanos;
    }

    public Disk add(int blockCount) {
        all.add(new Disk(world, all.size() + 1, blockSize, blockCount, slowestNanos));
        return all.getLast();
    }

    public List<Disk> withUuid(UUID uuid) {
        return all.stream().filter(disk -> disk.uuid.equals(uuid)).toList();
    }

    /** A request can outlast the fault that delayed it. */
    public boolean haveCaughtUp() {
        return all.stream().allMatch(disk -> disk.delayedRequests == 0);
    }

    public void reboot() {
        all.forEach(Disk::reboot);
    }

    /** Throws at the first value that a block must not have held. */
    public void verify() {
        all.forEach(Disk::verify);
    }
}
