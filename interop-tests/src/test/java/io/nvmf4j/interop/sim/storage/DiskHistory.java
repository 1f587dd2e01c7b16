package io.nvmf4j.interop.sim.storage;

import io.nvmf4j.interop.sim.world.World;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/**
 * Every call on one disk and every observation of its blocks. At the end, each observed value is checked against those
 * that the block may have held. The check uses only what the API promises, and the times at which data was lost.
 *
 * <p>A value is ruled out by a successful write that began after the value's own call had ended. That write counts for
 * certain once it is guaranteed: it was durable, or a flush on its device covered it. Otherwise it counts until a cache
 * is lost.
 */
final class DiskHistory {
    /** With {@code stable}, the values are those that would survive a reboot. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Observation(
            Supplier<String> by, long start, long end, boolean stable, int firstBlock, long[] values) {}

    private record Truncation(long at, int blocksLeft) {}

    final List<Call> calls = new ArrayList<>();

    private final World world;
    private final int disk;
    private final List<Observation> observations = new ArrayList<>();
    private final List<Long> losses = new ArrayList<>();
    private final List<Truncation> truncations = new ArrayList<>();

    DiskHistory(World world, int disk) {
        this.world = world;
        this.disk = disk;
    }

    void onCacheLost() {
        losses.add(world.nextOrder());
    }

    void onTruncated(int blocksLeft) {
        onCacheLost();
        truncations.add(new Truncation(world.nextOrder(), blocksLeft));
    }

    void onRead(Call read, long[] values) {
        observations.add(new Observation(read::toString, read.start, read.end, false, read.firstBlock, values));
    }

    /** Checks a value as the storage takes it. */
    void onWritten(int block, long value) {
        if (value == BlockValues.ZEROES || !BlockValues.belongsAt(value, disk, block)) {
            world.fail("misplaced data: block " + block + " of disk " + disk + " was given "
                    + BlockValues.describe(value));
            return;
        }
        Call write = calls.get(BlockValues.callOf(value) - 1);
        if (write.diskHandle.takenOverAt != Call.NEVER) {
            world.fail("late write: " + write + " landed after its killed process's successor had read and flushed");
        }
    }

    void observe(long[] cached, long[] stable, Supplier<String> when) {
        long now = world.nextOrder();
        observations.add(new Observation(() -> "disk " + disk + " " + when.get(), now, now, false, 0, cached));
        observations.add(new Observation(() -> "a reboot " + when.get(), now, now, true, 0, stable));
    }

    /** Throws at the first value that a block must not have held. */
    void verify() {
        List<Call> flushes = calls.stream()
                .filter(call -> call.kind == Call.Kind.FLUSH && call.succeeded())
                .toList();
        Call[] guarantors =
                calls.stream().map(call -> guarantorOf(call, flushes)).toArray(Call[]::new);
        for (int block = 0; block < BlockValues.MAX_COUNT; block++) {
            List<Call> changes = changesOf(block);
            for (Observation observation : observations) {
                int index = block - observation.firstBlock();
                if (index >= 0 && index < observation.values().length) {
                    verify(observation, block, observation.values()[index], changes, guarantors);
                }
            }
        }
    }

    private List<Call> changesOf(int block) {
        return calls.stream().filter(call -> call.mayChange(block)).toList();
    }

    private void verify(Observation observation, int block, long value, List<Call> changes, Call[] guarantors) {
        Call newest = null;
        Call guarantor = null;
        for (Call write : changes) {
            Call by = guarantors[write.id - 1];
            boolean guaranteed = by != null && by.end < observation.start();
            boolean kept = !observation.stable()
                    && write.end < observation.start()
                    && !isLossBetween(write.start, observation.end());
            if (write.succeeded() && write.kind != Call.Kind.DISCARD && (kept || guaranteed)) {
                newest = write;
                guarantor = guaranteed ? by : null;
            }
        }
        boolean allowed = newest == null && value == BlockValues.value(0, disk, block);
        for (Call source : changes) {
            allowed |= source.valueFor(block) == value
                    && source.start < observation.end()
                    && (newest == null || source.fencedAt() > newest.start);
        }
        // A truncation destroys flushed data too. But a flush that began after it must not guarantee that data.
        for (Truncation truncation : truncations) {
            allowed |= value == BlockValues.ZEROES
                    && block >= truncation.blocksLeft()
                    && truncation.at() < observation.end()
                    && (newest == null || (guarantor != null && mayBeDurableBefore(newest, truncation.at())));
        }
        if (!allowed) {
            boolean lost = guarantor != null && isLossBetween(newest.start, guarantor.end);
            throw new AssertionError(
                    (lost ? "lost write: " : "wrong data: ") + observation.by().get() + " shows "
                            + BlockValues.describe(value) + " in block " + block
                            + (newest == null ? "" : ", although " + newest + " succeeded")
                            + (lost ? " and " + guarantor + " guaranteed it" : ""));
        }
    }

    /** A flush also covers a write that ends while it waits to be sent, and a later close then has nothing to flush. */
    private boolean mayBeDurableBefore(Call write, long order) {
        return (write.kind == Call.Kind.WRITE_DURABLY && write.start < order)
                || calls.stream()
                        .anyMatch(flush -> flush.kind == Call.Kind.FLUSH
                                && flush.succeeded()
                                && flush.diskHandle == write.diskHandle
                                && flush.end > write.end
                                && flush.start < order);
    }

    private boolean isLossBetween(long from, long to) {
        for (long loss : losses) {
            if (loss > from && loss < to) {
                return true;
            }
        }
        return false;
    }

    /** The first call to end that promised the write's durability, whoever made it, or null. */
    private static Call guarantorOf(Call write, List<Call> flushes) {
        if (write.kind == Call.Kind.WRITE_DURABLY) {
            return write;
        }
        long acknowledgedAt = write.diskHandle.lossAcknowledgedAt(write);
        Call earliest = null;
        for (Call flush : flushes) {
            if (flush.diskHandle == write.diskHandle
                    && flush.start > write.end
                    && flush.start < acknowledgedAt
                    && (earliest == null || flush.end < earliest.end)) {
                earliest = flush;
            }
        }
        return earliest;
    }
}
