package io.nvmf4j.interop.sim.storage;

import io.nvmf4j.interop.sim.world.World;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/**
 * Every call on one disk and every look at its blocks, judged at the end against the values that a block may have held.
 * The world's thread owns it. It knows only what a caller is promised, and when data was lost.
 *
 * <p>A value is ruled out by a successful write that began after the value's own call had ended. That write counts for
 * certain once it is vouched for: it was durable, or a flush on its device covered it. Otherwise it counts until a cache is
 * lost.
 */
final class History {
    /** With {@code stable}, the values are those that would survive a reboot. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Look(Supplier<String> by, long start, long end, boolean stable, int firstBlock, long[] values) {}

    private record Truncation(long at, int blocksLeft) {}

    final List<Call> calls = new ArrayList<>();

    private final World world;
    private final int disk;
    private final List<Look> looks = new ArrayList<>();
    private final List<Long> losses = new ArrayList<>();
    private final List<Truncation> truncations = new ArrayList<>();

    History(World world, int disk) {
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
        looks.add(new Look(read::toString, read.start, read.end, false, read.firstBlock, values));
    }

    /** Checks a value as the storage takes it. */
    void onWritten(int block, long value) {
        if (value == Blocks.ZEROES || !Blocks.belongsAt(value, disk, block)) {
            world.fail("misplaced data: block " + block + " of disk " + disk + " was given " + Blocks.describe(value));
            return;
        }
        Call write = calls.get(Blocks.callOf(value) - 1);
        if (write.opening.succeededAt != Call.NEVER) {
            world.fail("late write: " + write + " landed after its killed process's successor had read and flushed");
        }
    }

    void lookAt(long[] cached, long[] stable, Supplier<String> when) {
        long now = world.nextOrder();
        looks.add(new Look(() -> "disk " + disk + " " + when.get(), now, now, false, 0, cached));
        looks.add(new Look(() -> "a reboot " + when.get(), now, now, true, 0, stable));
    }

    /** Throws at the first value that a block must not have held. */
    void judge() {
        List<Call> flushes = calls.stream()
                .filter(call -> call.kind == Call.Kind.FLUSH && call.succeeded())
                .toList();
        Call[] vouchers = calls.stream().map(call -> voucherOf(call, flushes)).toArray(Call[]::new);
        for (int block = 0; block < Blocks.MAX_COUNT; block++) {
            List<Call> changes = changesOf(block);
            for (Look look : looks) {
                int index = block - look.firstBlock();
                if (index >= 0 && index < look.values().length) {
                    judge(look, block, look.values()[index], changes, vouchers);
                }
            }
        }
    }

    private List<Call> changesOf(int block) {
        return calls.stream().filter(call -> call.mayChange(block)).toList();
    }

    private void judge(Look look, int block, long value, List<Call> changes, Call[] vouchers) {
        Call newest = null;
        Call voucher = null;
        for (Call write : changes) {
            Call by = vouchers[write.id - 1];
            boolean vouched = by != null && by.end < look.start();
            boolean kept = !look.stable() && write.end < look.start() && !isLossBetween(write.start, look.end());
            if (write.succeeded() && write.kind != Call.Kind.DISCARD && (kept || vouched)) {
                newest = write;
                voucher = vouched ? by : null;
            }
        }
        boolean allowed = newest == null && value == Blocks.value(0, disk, block);
        for (Call source : changes) {
            allowed |= source.valueFor(block) == value
                    && source.start < look.end()
                    && (newest == null || source.harmlessFrom() > newest.start);
        }
        // A truncation takes flushed data too. Only a flush that began after it may not vouch for what it took.
        for (Truncation truncation : truncations) {
            allowed |= value == Blocks.ZEROES
                    && block >= truncation.blocksLeft()
                    && truncation.at() < look.end()
                    && (newest == null || (voucher != null && mayBeDurableBefore(newest, truncation.at())));
        }
        if (!allowed) {
            boolean lost = voucher != null && isLossBetween(newest.start, voucher.end);
            throw new AssertionError(
                    (lost ? "lost write: " : "wrong data: ") + look.by().get() + " shows "
                            + Blocks.describe(value) + " in block " + block
                            + (newest == null ? "" : ", although " + newest + " succeeded")
                            + (lost ? " and " + voucher + " vouched for it" : ""));
        }
    }

    /** A flush also covers a write that ends while it waits to be sent, and a later close then has nothing to flush. */
    private boolean mayBeDurableBefore(Call write, long order) {
        return (write.kind == Call.Kind.WRITE_DURABLY && write.start < order)
                || calls.stream()
                        .anyMatch(flush -> flush.kind == Call.Kind.FLUSH
                                && flush.succeeded()
                                && flush.opening == write.opening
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
    private static Call voucherOf(Call write, List<Call> flushes) {
        if (write.kind == Call.Kind.WRITE_DURABLY) {
            return write;
        }
        long disowned = write.opening.disownedAt(write);
        Call earliest = null;
        for (Call flush : flushes) {
            if (flush.opening == write.opening
                    && flush.start > write.end
                    && flush.start < disowned
                    && (earliest == null || flush.end < earliest.end)) {
                earliest = flush;
            }
        }
        return earliest;
    }
}
