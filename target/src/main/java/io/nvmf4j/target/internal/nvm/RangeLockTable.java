package io.nvmf4j.target.internal.nvm;

import io.nvmf4j.target.internal.queue.PollGroup;
import io.nvmf4j.target.internal.queue.TargetRequest;
import io.nvmf4j.target.internal.queue.WaitQueue;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/**
 * Keeps one poll group's writes to one backend out of the ranges that {@link RangeLock}s hold. That poll group's
 * reactor owns it.
 *
 * <p>Running writes are only counted, and their ranges are not recorded, so that they cost almost nothing. A lock
 * therefore holds back new writes to its range, and waits for all writes that were running, whatever their range.
 */
final class RangeLockTable implements WaitQueue {
    /** Runs an action once all the writes that were running on one table at one moment have ended. */
    static final class Barrier {
        private final Runnable action;
        private long firstLaterWrite;
        private int remaining;

        Barrier(Runnable action) {
            this.action = action;
        }
    }

    final PollGroup pollGroup;

    private final List<RangeLock> granted = new ArrayList<>();
    private final List<RangeLock> waiting = new ArrayList<>();
    private final List<Barrier> barriers = new ArrayList<>();
    private final List<NvmRequest> heldWrites = new ArrayList<>();
    private final ArrayDeque<NvmRequest> freedWrites = new ArrayDeque<>(1);

    // Whether any lock is granted, and whether any barrier waits. Each write reads these instead of the lists.
    private boolean locked;
    private boolean draining;

    private long nextWrite;
    private int runningWrites;

    /** Numbers the locks and writes that wait, in order of arrival. */
    private long nextTicket;

    RangeLockTable(PollGroup pollGroup) {
        this.pollGroup = pollGroup;
    }

    boolean blocks(NvmRequest write) {
        return locked && isLocked(write.offsetBytes, write.lengthBytes);
    }

    /** Parks a write until the locks on its range are released. */
    void hold(NvmRequest write) {
        write.park(this);
        write.order = nextTicket++;
        heldWrites.add(write);
    }

    @Override
    public boolean cancel(TargetRequest write) {
        boolean wasHeld = heldWrites.remove(write);
        if (wasHeld) {
            grantWaiting();
        }
        return wasHeld || freedWrites.remove(write);
    }

    void beginWrite(NvmRequest write) {
        write.order = nextWrite++;
        write.isRunningWrite = true;
        runningWrites++;
    }

    void endWrite(NvmRequest write) {
        write.isRunningWrite = false;
        runningWrites--;
        if (draining) {
            countDown(write.order);
        }
    }

    /** The barrier's action must not call back into this table. */
    void await(Barrier barrier) {
        if (runningWrites == 0) {
            barrier.action.run();
        } else {
            barrier.firstLaterWrite = nextWrite;
            barrier.remaining = runningWrites;
            barriers.add(barrier);
            draining = true;
        }
    }

    /** Runs the lock's barrier once no other lock or write on this poll group can touch its range. */
    void acquire(RangeLock lock) {
        lock.ticket = nextTicket++;
        waiting.add(lock);
        grantWaiting();
    }

    /** Removes a lock whose arrival threw, whichever step it had reached. */
    void withdraw(RangeLock lock) {
        waiting.remove(lock);
        barriers.remove(lock.barrier);
    }

    void release(RangeLock lock) {
        granted.remove(lock);
        locked = !granted.isEmpty();
        int kept = 0;
        for (int i = 0; i < heldWrites.size(); i++) {
            NvmRequest write = heldWrites.get(i);
            if (blocks(write)) {
                heldWrites.set(kept++, write);
            } else {
                freedWrites.add(write);
            }
        }
        while (heldWrites.size() > kept) {
            heldWrites.removeLast();
        }
        // The writes are resumed from a separate list, because starting one may end its queue pair, which then cancels
        // the others.
        for (NvmRequest write; (write = freedWrites.poll()) != null; ) {
            write.resume();
        }
        grantWaiting();
    }

    private void grantWaiting() {
        for (int i = 0; i < waiting.size(); ) {
            RangeLock lock = waiting.get(i);
            if (isLocked(lock.offsetBytes, lock.lengthBytes) || wouldOvertakeWrite(lock)) {
                i++;
            } else {
                waiting.remove(i);
                granted.add(lock);
                locked = true;
                await(lock.barrier);
            }
        }
    }

    /** Without this check, locks on neighbouring blocks could take turns and hold a long write back for ever. */
    private boolean wouldOvertakeWrite(RangeLock lock) {
        for (int i = 0; i < heldWrites.size(); i++) {
            NvmRequest write = heldWrites.get(i);
            if (write.order < lock.ticket && lock.overlaps(write.offsetBytes, write.lengthBytes)) {
                return true;
            }
        }
        return false;
    }

    private boolean isLocked(long offsetBytes, long lengthBytes) {
        for (int i = 0; i < granted.size(); i++) {
            if (granted.get(i).overlaps(offsetBytes, lengthBytes)) {
                return true;
            }
        }
        return false;
    }

    private void countDown(long write) {
        for (int i = 0; i < barriers.size(); ) {
            Barrier barrier = barriers.get(i);
            if (write < barrier.firstLaterWrite && --barrier.remaining == 0) {
                barriers.remove(i);
                barrier.action.run();
            } else {
                i++;
            }
        }
        draining = !barriers.isEmpty();
    }
}
