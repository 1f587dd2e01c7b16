package io.nvmf4j.interop.sim.storage;

import io.nvmf4j.interop.sim.world.World;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** A host's view of the disk that it opened. It records the host's calls in the disk's history. */
public final class DiskHandle {
    public final Disk disk;

    /** When its process was killed, and when a successor had then read and flushed. */
    long killedAt = Call.NEVER;

    long takenOverAt = Call.NEVER;

    private final World world;
    private final long openedAt;
    private final List<Long> acknowledgements = new ArrayList<>();

    public DiskHandle(World world, Disk disk) {
        this.world = world;
        this.disk = disk;
        this.openedAt = world.nextOrder();
    }

    /** Whether the disk has since been truncated and reopened, which makes it another disk. */
    public boolean isOutdated() {
        return disk.renewedAt > openedAt;
    }

    public Call begin(String caller, Call.Kind kind, int firstBlock, int blockCount) {
        List<Call> calls = disk.history.calls;
        calls.add(new Call(calls.size() + 1, this, caller, kind, firstBlock, blockCount, world.nextOrder()));
        return calls.getLast();
    }

    /** The data is the call's buffer, from its first block. */
    public void end(Call call, Call.Outcome outcome, MemorySegment data) {
        call.end = world.nextOrder();
        call.outcome = outcome;
        if (call.succeeded() && call.kind != Call.Kind.FLUSH && isOutdated() && call.start > disk.renewedAt) {
            world.fail("truncated disk: " + call + " succeeded, although flushed data is gone since it was opened");
        }
        if (call.succeeded() && call.kind == Call.Kind.READ) {
            long[] values = new long[call.blockCount];
            for (int i = 0; i < values.length; i++) {
                values[i] = BlockValues.read(data.asSlice((long) i * disk.blockSize, disk.blockSize));
                if (!BlockValues.belongsAt(values[i], disk.number, call.firstBlock + i)) {
                    world.fail("misplaced data: " + call + " read " + BlockValues.describe(values[i]));
                }
            }
            disk.history.onRead(call, values);
        } else if (call.succeeded() && (call.kind == Call.Kind.FLUSH || call.kind == Call.Kind.WRITE_DURABLY)) {
            disk.observe(call);
        }
    }

    /** The program has accepted that its unflushed writes may be gone. */
    public void onAcknowledged() {
        acknowledgements.add(world.nextOrder());
    }

    public void onKilled() {
        killedAt = world.nextOrder();
    }

    /**
     * This host has read and flushed. From now on, no write may land from a process killed before this one opened the
     * disk.
     */
    public void onTakenOver() {
        long now = world.nextOrder();
        for (Call call : disk.history.calls) {
            if (call.diskHandle.killedAt < openedAt) {
                call.diskHandle.takenOverAt = Math.min(call.diskHandle.takenOverAt, now);
            }
        }
    }

    /** When the host acknowledged a cache loss after this write. Later flushes need not cover the write. */
    long lossAcknowledgedAt(Call write) {
        for (long at : acknowledgements) {
            if (at > write.start) {
                return at;
            }
        }
        return Call.NEVER;
    }
}
