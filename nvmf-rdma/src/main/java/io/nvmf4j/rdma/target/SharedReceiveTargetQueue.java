package io.nvmf4j.rdma.target;

import io.nvmf4j.core.collect.IntStack;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.proto.Command;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.SharedReceives;
import java.util.concurrent.CompletableFuture;

/**
 * A target's queue whose commands arrive through a shared receive queue. A command is copied into its slot, and the
 * buffer is free again at once. Only in-capsule data keeps the buffer, and only within the host's share. A capsule that
 * is over the share, or that must wait for a slot, is copied to the queue's own buffers. Those are not registered, and
 * cost nothing until they are touched.
 */
final class SharedReceiveTargetQueue extends RdmaTargetQueue {
    private final SharedReceiveGroup group;
    private final SharedReceives shared;
    private final HostShares.Share share;
    private final IntStack freeBuffers;

    SharedReceiveTargetQueue(
            CmConnection connection,
            TargetQueueSetup setup,
            SharedReceiveGroup group,
            int readDepth,
            Runnable onFirstCommand) {
        this.freeBuffers = IntStack.ofIndexes(setup.capsules().count);
        super(connection, setup, readDepth, onFirstCommand);
        this.group = group;
        this.shared = group.receives;
        this.share = group.shares.open(setup.host());
        group.add(this);
    }

    /** Only now has every backend finished with the data of the commands that were never answered. */
    @Override
    public CompletableFuture<Void> destroy() {
        detach();
        for (TargetSlot slot : slots) {
            releaseBuffer(slot);
        }
        share.close();
        group.remove(this);
        return release();
    }

    @Override
    protected void onSharedReceive(long id, int lengthBytes) {
        int buffer = shared.onCompleted(id);
        flushLater();
        if (!isOpen() || !checkCapsule(lengthBytes)) {
            shared.free(buffer);
        } else if (canDeliverAtOnce() && (lengthBytes == Command.BYTES || share.left() > 0)) {
            TargetSlot slot = takeSlot(shared.capsules, buffer, lengthBytes);
            if (slot.data.isEmpty()) {
                shared.free(buffer);
            } else {
                share.add(1);
                slot.sharedBuffer = buffer;
            }
            handler.onCommand(slot);
        } else {
            copyOut(buffer, lengthBytes);
        }
    }

    @Override
    protected void beforePost() {
        group.refill();
    }

    @Override
    void releaseBuffer(TargetSlot slot) {
        if (slot.sharedBuffer != TargetSlot.NO_BUFFER) {
            shared.free(slot.sharedBuffer);
            share.add(-1);
            slot.sharedBuffer = TargetSlot.NO_BUFFER;
        } else if (slot.buffer != TargetSlot.NO_BUFFER) {
            freeBuffers.push(slot.buffer);
            slot.buffer = TargetSlot.NO_BUFFER;
        }
    }

    private void copyOut(int buffer, int lengthBytes) {
        if (outstandingCount() == slots.length) {
            shared.free(buffer);
            fail(
                    "the host sent more than the " + slots.length + " commands that its queue holds",
                    DisconnectKind.ERROR);
            return;
        }
        int own = freeBuffers.pop();
        shared.capsules.copy(buffer, capsules, own, lengthBytes);
        shared.free(buffer);
        if (lengthBytes > Command.BYTES) {
            counters.add(Counter.SHARED_RECEIVE_COPIES, 1);
        }
        deliverOrHold(own, lengthBytes);
    }
}
