package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;

/**
 * The sizes of one queue, and the layout of the region that it registers: in-capsule data first, so that it is
 * page-aligned, then the entries that arrive, then a ring of those that leave.
 *
 * @param inEntryBytes a command at a target, a completion at a host
 * @param inDataBytes the room after each arriving entry
 */
public record QueuePairLayout(
        int receives, int inEntryBytes, int inDataBytes, int sends, int outEntryBytes, int sendGather) {
    /** A command needs a WRITE and a Send; the third is for a READ, or for a response whose completion is overtaken. */
    private static final int SENDS_PER_COMMAND = 3;

    public static QueuePairLayout ofTarget(int entries, int inCapsuleBytes) {
        return new QueuePairLayout(
                entries, Command.BYTES, inCapsuleBytes, SENDS_PER_COMMAND * entries, Completion.BYTES, 1);
    }

    public static QueuePairLayout ofHost(int entries) {
        return new QueuePairLayout(entries, Completion.BYTES, 0, entries, Command.BYTES, 2);
    }

    /** Makes do with less on the sending side, where that only costs speed. */
    QueuePairLayout fitTo(RdmaDevice device) throws IOException {
        RdmaDevice.Limits limits = device.limits();
        int most = limits.maxQueueEntries();
        if (receives > most) {
            throw FailureCause.DEVICE_LIMIT
                    .seen(
                            device.name() + " takes queues of at most " + most + " entries, not " + receives,
                            "use a smaller --queue-size")
                    .failure();
        }
        if (receiveScatter() > limits.gatherEntries()) {
            throw FailureCause.DEVICE_LIMIT
                    .seen(device.name() + " cannot receive a command and its data apart", "turn in-capsule data off")
                    .failure();
        }
        int fewerSends = Math.min(sends, Math.min(limits.workRequests(), limits.completions() - receives));
        return new QueuePairLayout(
                receives,
                inEntryBytes,
                inDataBytes,
                fewerSends,
                outEntryBytes,
                Math.min(sendGather, limits.gatherEntries()));
    }

    RcQueuePair.Sizes queuePairSizes() {
        return new RcQueuePair.Sizes(sends, receives, sendGather, receiveScatter(), outEntryBytes);
    }

    int receiveScatter() {
        return inDataBytes > 0 ? 2 : 1;
    }

    /** A power of two, so that a send's sequence number finds its place with a mask. */
    int ringEntries() {
        return Integer.highestOneBit(2 * sends - 1);
    }

    long inEntriesOffset() {
        return (long) receives * inDataBytes;
    }

    long outEntriesOffset() {
        return inEntriesOffset() + Math.ceilDiv((long) receives * inEntryBytes, 64) * 64;
    }

    public long pinnedBytes() {
        return Region.wholePages(outEntriesOffset() + (long) ringEntries() * outEntryBytes);
    }
}
