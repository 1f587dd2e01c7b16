package io.nvmf4j.target.engine;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/**
 * Where one lane's writes to one backend meet the {@link Claim}s of Compare-and-Write. That lane's reactor owns it.
 *
 * <p>Writes are only counted, not recorded, so that they cost next to nothing. A claim therefore holds back the new writes
 * to its block, and waits for all that were under way, wherever they go.
 */
final class Gate {
    /** Waits for the writes that were under way on one gate at one moment. */
    static final class Barrier {
        private final Runnable action;
        private long firstLaterWrite;
        private int remaining;

        Barrier(Runnable action) {
            this.action = action;
        }
    }

    final Lane lane;

    private final List<Claim> granted = new ArrayList<>();
    private final List<Claim> waiting = new ArrayList<>();
    private final List<Barrier> barriers = new ArrayList<>();
    private final List<Request> heldWrites = new ArrayList<>();
    private final ArrayDeque<Request> freedWrites = new ArrayDeque<>(1);
    private boolean claimed;
    private boolean draining;
    private long nextWrite;
    private int runningWrites;

    /** Orders the claims and writes that wait. */
    private long nextTicket;

    Gate(Lane lane) {
        this.lane = lane;
    }

    boolean blocks(Request write) {
        return claimed && isClaimed(write.offsetBytes, write.lengthBytes);
    }

    void hold(Request write) {
        write.order = nextTicket++;
        heldWrites.add(write);
    }

    /** Returns whether the write was held here. */
    boolean forget(Request write) {
        boolean wasHeld = heldWrites.remove(write);
        if (wasHeld) {
            grantWaiting();
        }
        return wasHeld || freedWrites.remove(write);
    }

    void beginWrite(Request write) {
        write.order = nextWrite++;
        write.inGate = true;
        runningWrites++;
    }

    void endWrite(Request write) {
        write.inGate = false;
        runningWrites--;
        if (draining) {
            countDown(write.order);
        }
    }

    /** The barrier's action must not call back into this gate. */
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

    /** Runs the claim's barrier once the block is the claim's alone on this lane. */
    void claim(Claim claim) {
        claim.ticket = nextTicket++;
        waiting.add(claim);
        grantWaiting();
    }

    /** For a claim whose arrival threw, and which may therefore be anywhere here. */
    void withdraw(Claim claim) {
        waiting.remove(claim);
        barriers.remove(claim.barrier);
    }

    void release(Claim claim) {
        granted.remove(claim);
        claimed = !granted.isEmpty();
        int kept = 0;
        for (int i = 0; i < heldWrites.size(); i++) {
            Request write = heldWrites.get(i);
            if (blocks(write)) {
                heldWrites.set(kept++, write);
            } else {
                freedWrites.add(write);
            }
        }
        while (heldWrites.size() > kept) {
            heldWrites.removeLast();
        }
        // From a line of their own, since starting one may end its queue, which then forgets the others.
        for (Request write; (write = freedWrites.poll()) != null; ) {
            write.queue.run(write);
        }
        grantWaiting();
    }

    private void grantWaiting() {
        for (int i = 0; i < waiting.size(); ) {
            Claim claim = waiting.get(i);
            if (isClaimed(claim.offsetBytes, claim.lengthBytes) || wouldOvertakeWrite(claim)) {
                i++;
            } else {
                waiting.remove(i);
                granted.add(claim);
                claimed = true;
                await(claim.barrier);
            }
        }
    }

    /** Claims on neighbouring blocks could otherwise take turns at holding a long write back for ever. */
    private boolean wouldOvertakeWrite(Claim claim) {
        for (int i = 0; i < heldWrites.size(); i++) {
            Request write = heldWrites.get(i);
            if (write.order < claim.ticket && claim.overlaps(write.offsetBytes, write.lengthBytes)) {
                return true;
            }
        }
        return false;
    }

    private boolean isClaimed(long offsetBytes, long lengthBytes) {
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
