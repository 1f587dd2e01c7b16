package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;

/**
 * The sizes of one queue pair, and the layout of its registered region. In-capsule data comes first, so that it is
 * page-aligned. The received entries follow, and then a ring of entries to send. An entry is an NVMe command or
 * completion.
 *
 * @param receiveEntryBytes the size of a command at a target, or of a completion at a host
 * @param inCapsuleBytes the size of each receive's buffer for in-capsule data
 */
public record QueuePairLayout(
        int receives, int receiveEntryBytes, int inCapsuleBytes, int sends, int sendEntryBytes, int sendSges) {
    /** A command needs an RDMA WRITE and a Send. The third is for a READ, or an earlier Send that is not yet reaped. */
    private static final int SENDS_PER_COMMAND = 3;

    public static QueuePairLayout ofTarget(int entries, int inCapsuleBytes) {
        return new QueuePairLayout(
                entries, Command.BYTES, inCapsuleBytes, SENDS_PER_COMMAND * entries, Completion.BYTES, 1);
    }

    public static QueuePairLayout ofHost(int entries) {
        return new QueuePairLayout(entries, Completion.BYTES, 0, entries, Command.BYTES, 2);
    }

    /** Fits the sizes to the device. The send queue and its SGEs may shrink, because that only costs speed. */
    QueuePairLayout fitTo(RdmaDevice device) throws IOException {
        RdmaDevice.Limits limits = device.limits();
        int most = limits.maxQueueEntries();
        if (receives > most) {
            throw FailureCause.DEVICE_LIMIT.failure(
                    device.name() + " takes queues of at most " + most + " entries, not " + receives,
                    "use a smaller --queue-size");
        }
        if (receiveSges() > limits.maxSges()) {
            throw FailureCause.DEVICE_LIMIT.failure(
                    device.name() + " cannot receive a command and its data apart", "turn in-capsule data off");
        }
        int fewerSends = Math.min(sends, Math.min(limits.workRequests(), limits.completions() - receives));
        return new QueuePairLayout(
                receives,
                receiveEntryBytes,
                inCapsuleBytes,
                fewerSends,
                sendEntryBytes,
                Math.min(sendSges, limits.maxSges()));
    }

    RcQueuePair.Sizes queuePairSizes(boolean inline) {
        return new RcQueuePair.Sizes(sends, receives, sendSges, receiveSges(), inline ? sendEntryBytes : 0);
    }

    int receiveSges() {
        return inCapsuleBytes > 0 ? 2 : 1;
    }

    /** A power of two, so that a send's sequence number finds its place with a mask. */
    int ringEntries() {
        return Integer.highestOneBit(2 * sends - 1);
    }

    long receiveEntriesOffset() {
        return (long) receives * inCapsuleBytes;
    }

    long sendEntriesOffset() {
        return receiveEntriesOffset() + Math.ceilDiv((long) receives * receiveEntryBytes, 64) * 64;
    }

    public long pinnedBytes() {
        return Region.wholePages(sendEntriesOffset() + (long) ringEntries() * sendEntryBytes);
    }
}
