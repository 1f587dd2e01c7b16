package io.nvmf4j.rdma.target;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.rdma.queue.SendQueue;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;

/**
 * Transfers on iWARP, where the answer to a READ arrives as a remote write, which any peer in the protection domain
 * could also send. So the device never sees the pool. Data is copied through memory in the queue's own domain, in
 * pieces, and a host can neither reach another queue's data nor change its own once it is fetched.
 *
 * <p>Each direction has a ring, and serves its commands in order. A piece waits only for earlier pieces and requests to
 * complete, so nothing can deadlock. A fetch overwrites its whole pool buffer from the ring, which holds nothing but
 * what this host has sent. So a host that answers a READ short, as siw allows, gets no other host's data.
 */
final class StagedTransfers implements DataTransfers {
    private final RdmaTargetQueue queue;
    private final SendQueue sends;
    private final RdmaCounters counters;
    private final HostShares.Share share;
    private final StagingRing readRing;
    private final StagingRing writeRing;
    private final boolean signalsEveryWrite;
    private final ArrayDeque<TargetSlot> fetches;
    private final ArrayDeque<TargetSlot> responses;
    private final int readDepth;

    /** How much of the first of {@link #fetches} has been asked for. */
    private int requestedBytes;

    /** How much of the oldest unfinished fetch is in the pool. READs complete in order. */
    private int arrivedBytes;

    /** How much of the first of {@link #responses} has been written. */
    private int writtenBytes;

    private int unsignalledBytes;

    StagedTransfers(
            RdmaTargetQueue queue, SendQueue sends, TargetQueueSetup setup, StagingMemory memory, int readDepth) {
        this.queue = queue;
        this.sends = sends;
        this.readDepth = readDepth;
        this.counters = setup.admitted().counters();
        this.share = memory.shares.open(setup.host());
        int mostPieces = setup.resources().layout().sends();
        this.readRing = new StagingRing(memory, true, share, setup.admitted().owner(), mostPieces);
        this.writeRing = new StagingRing(memory, false, share, setup.admitted().owner(), mostPieces);
        // siw passes an unsignalled WRITE's pages to TCP, which may read them after a later Send has completed.
        this.signalsEveryWrite = setup.limits().vendorId() == RdmaDevice.Limits.SOFT_IWARP_VENDOR;
        this.fetches = new ArrayDeque<>(queue.slotCount());
        this.responses = new ArrayDeque<>(queue.slotCount());
    }

    @Override
    public void fetch(TargetSlot slot) {
        if (sends.outstandingReads() >= readDepth) {
            counters.add(Counter.READ_WAITS, 1);
        }
        fetches.add(slot);
        addReads();
    }

    @Override
    public boolean onReadCompleted(TargetSlot slot) {
        int length = readRing.oldestBytes();
        MemorySegment.copy(
                Libc.MEMORY,
                readRing.oldestAddress(),
                slot.data.region().segment(),
                slot.data.offsetBytes() + arrivedBytes,
                length);
        readRing.freeOldest();
        arrivedBytes += length;
        if (arrivedBytes < slot.data.lengthBytes()) {
            return false;
        }
        arrivedBytes = 0;
        return true;
    }

    /** A response without data also waits its turn, so that the host sees SQHD advance in order. */
    @Override
    public void respond(TargetSlot slot) {
        responses.add(slot);
        addResponses();
    }

    @Override
    public void onWriteCompleted() {
        writeRing.freeOldest();
    }

    @Override
    public boolean resume() {
        boolean waiting = !responses.isEmpty() || !fetches.isEmpty();
        addResponses();
        addReads();
        return waiting;
    }

    @Override
    public void close() {
        readRing.close();
        writeRing.close();
        share.close();
    }

    private void addReads() {
        while (!fetches.isEmpty() && sends.freeEntries() > 0 && sends.outstandingReads() < readDepth) {
            TargetSlot slot = fetches.element();
            int length = take(readRing, slot, requestedBytes);
            if (length == StagingRing.NO_ROOM) {
                return;
            }
            sends.read(slot.index, readRing.newestAddress(), length, readRing.key(), slot.command, requestedBytes);
            requestedBytes += length;
            if (requestedBytes == slot.data.lengthBytes()) {
                requestedBytes = 0;
                fetches.remove();
            }
        }
    }

    private void addResponses() {
        while (!responses.isEmpty() && sends.freeEntries() > 0) {
            TargetSlot slot = responses.element();
            if (!slot.withData || writtenBytes == slot.data.lengthBytes()) {
                writtenBytes = 0;
                queue.sendResponse(responses.remove(), false);
            } else if (!addWrite(slot)) {
                return;
            }
        }
    }

    private boolean addWrite(TargetSlot slot) {
        int length = take(writeRing, slot, writtenBytes);
        if (length == StagingRing.NO_ROOM) {
            return false;
        }
        long address = writeRing.newestAddress();
        MemorySegment.copy(
                slot.data.region().segment(), slot.data.offsetBytes() + writtenBytes, Libc.MEMORY, address, length);
        // Part of the ring is free again while the rest is being sent.
        unsignalledBytes += length;
        boolean signalled = signalsEveryWrite || unsignalledBytes >= writeRing.capacityBytes() / 4;
        if (signalled) {
            unsignalledBytes = 0;
        }
        sends.write(
                RdmaTargetQueue.STAGED_WRITE, signalled, address, length, writeRing.key(), slot.command, writtenBytes);
        writtenBytes += length;
        return true;
    }

    /** Until a host has connected and authenticated, the target moves data only for its Fabrics commands. */
    private static int take(StagingRing ring, TargetSlot slot, int doneBytes) {
        return ring.take(slot.data.lengthBytes() - doneBytes, !slot.command.isFabrics());
    }
}
