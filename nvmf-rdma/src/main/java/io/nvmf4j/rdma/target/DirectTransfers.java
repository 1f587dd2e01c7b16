package io.nvmf4j.rdma.target;

import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.rdma.queue.SendQueue;
import java.util.ArrayDeque;

/**
 * Transfers on InfiniBand and RoCE, where the device reads and writes the pool itself and a peer has no access to it.
 * A command takes one READ or one WRITE, for which its queue has kept room in the send queue.
 */
final class DirectTransfers implements DataTransfers {
    /** A long chain has a signalled request at least this often, so that pool buffers are returned promptly. */
    private static final int SIGNAL_PERIOD_BYTES = 256 * 1024;

    private final RdmaTargetQueue queue;
    private final SendQueue sends;
    private final RdmaCounters counters;
    private final int poolKey;
    private final ArrayDeque<TargetSlot> waitingFetches;
    private final int readDepth;
    private int unsignalledBytes;

    DirectTransfers(RdmaTargetQueue queue, SendQueue sends, RdmaCounters counters, int poolKey, int readDepth) {
        this.queue = queue;
        this.sends = sends;
        this.counters = counters;
        this.poolKey = poolKey;
        this.readDepth = readDepth;
        this.waitingFetches = new ArrayDeque<>(queue.slotCount());
    }

    @Override
    public void fetch(TargetSlot slot) {
        if (waitingFetches.isEmpty() && sends.outstandingReads() < readDepth) {
            read(slot);
        } else {
            counters.add(Counter.READ_WAITS, 1);
            waitingFetches.add(slot);
        }
    }

    @Override
    public boolean onReadCompleted(TargetSlot slot) {
        return true;
    }

    @Override
    public void respond(TargetSlot slot) {
        boolean signalled = false;
        if (slot.withData && !slot.data.isEmpty()) {
            int length = slot.data.lengthBytes();
            sends.write(SendQueue.NO_SLOT, false, slot.data.address(), length, poolKey, slot.command, 0);
            unsignalledBytes += length;
            if (unsignalledBytes >= SIGNAL_PERIOD_BYTES) {
                unsignalledBytes = 0;
                signalled = true;
            }
        }
        queue.sendResponse(slot, signalled);
    }

    @Override
    public boolean resume() {
        boolean added = false;
        while (!waitingFetches.isEmpty() && sends.outstandingReads() < readDepth) {
            read(waitingFetches.remove());
            added = true;
        }
        return added;
    }

    private void read(TargetSlot slot) {
        sends.read(slot.index, slot.data.address(), slot.data.lengthBytes(), poolKey, slot.command, 0);
    }
}
