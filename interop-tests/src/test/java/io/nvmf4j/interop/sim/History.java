package io.nvmf4j.interop.sim;

import io.nvmf4j.initiator.CacheLostException;
import java.util.ArrayList;
import java.util.List;

/**
 * Every call and every look at a block, judged at the end against the values that the block may have held. The world's
 * thread owns it. It knows only what a caller is promised, and when caches were lost.
 *
 * <p>A value is ruled out by a successful write that began after the value's own call had ended. That write counts for
 * certain once it is vouched for: it was durable, or a flush covered it. Otherwise it counts until a cache is lost.
 */
final class History {
    /** With {@code stable}, the values are those that would survive a reboot. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared.
    private record Look(String by, long start, long end, boolean stable, int firstBlock, long[] values) {}

    final List<Call> calls = new ArrayList<>();

    private final World world;
    private final List<Look> looks = new ArrayList<>();
    private final List<Long> losses = new ArrayList<>();

    History(World world) {
        this.world = world;
    }

    Call begin(Call.Kind kind, int firstBlock, int blockCount) {
        calls.add(new Call(calls.size() + 1, kind, firstBlock, blockCount, world.nextOrder()));
        return calls.getLast();
    }

    void onCacheLost() {
        losses.add(world.nextOrder());
    }

    void onRead(Call read, long[] values) {
        looks.add(new Look(read.toString(), read.start, read.end, false, read.firstBlock, values));
    }

    void lookAt(Disk disk, String when) {
        long now = world.nextOrder();
        looks.add(new Look("the disk " + when, now, now, false, 0, disk.cached.clone()));
        looks.add(new Look("a reboot " + when, now, now, true, 0, disk.stable.clone()));
    }

    /** Throws at the first value that a block must not have held. */
    void judge() {
        List<Call> flushes =
                calls.stream().filter(call -> call.kind == Call.Kind.FLUSH).toList();
        long[] vouched =
                calls.stream().mapToLong(call -> vouchedAt(call, flushes)).toArray();
        for (int block = 0; block < Blocks.COUNT; block++) {
            List<Call> changes = changesOf(block);
            for (Look look : looks) {
                int index = block - look.firstBlock();
                if (index >= 0 && index < look.values().length) {
                    judge(look, block, look.values()[index], changes, vouched);
                }
            }
        }
    }

    private List<Call> changesOf(int block) {
        return calls.stream().filter(call -> call.mayChange(block)).toList();
    }

    private void judge(Look look, int block, long value, List<Call> changes, long[] vouched) {
        Call newest = null;
        for (Call write : changes) {
            boolean kept = !look.stable() && write.end < look.start() && !isLossBetween(write.start, look.end());
            if (write.succeeded()
                    && write.kind != Call.Kind.DISCARD
                    && (kept || vouched[write.id - 1] < look.start())) {
                newest = write;
            }
        }
        boolean allowed = newest == null && value == Blocks.value(0, block);
        for (Call source : changes) {
            allowed |= source.valueFor(block) == value
                    && source.start < look.end()
                    && (newest == null || source.harmlessFrom() > newest.start);
        }
        if (!allowed) {
            throw new AssertionError("wrong data: " + look.by() + " shows " + Blocks.describe(value) + " in block "
                    + block + (newest == null ? "" : ", although " + newest + " succeeded"));
        }
    }

    private boolean isLossBetween(long from, long to) {
        for (long loss : losses) {
            if (loss > from && loss < to) {
                return true;
            }
        }
        return false;
    }

    /** A loss is reported once, so later flushes owe nothing to the writes that had begun by then. */
    private static long vouchedAt(Call write, List<Call> flushes) {
        if (write.kind == Call.Kind.WRITE_DURABLY) {
            return write.end;
        }
        long disowned = Call.NEVER;
        for (Call flush : flushes) {
            if (flush.failure instanceof CacheLostException && flush.end > write.start) {
                disowned = Math.min(disowned, flush.start);
            }
        }
        long earliest = Call.NEVER;
        for (Call flush : flushes) {
            if (flush.succeeded() && flush.start > write.end && flush.end < disowned) {
                earliest = Math.min(earliest, flush.end);
            }
        }
        return earliest;
    }
}
