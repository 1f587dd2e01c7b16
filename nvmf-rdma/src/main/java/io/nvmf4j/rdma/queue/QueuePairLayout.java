package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;

/**
 * The sizes of one queue pair, and the layout of its registered region. In-capsule data comes first, so that it is
 * page-aligned. The received entries follow, and then a ring of entries to send. An entry is an NVMe command or
 * completion.
 *
 * @param receives how many entries the peer may have outstanding
 * @param receiveEntryBytes the size of a command at a target, or of a completion at a host
 * @param inCapsuleBytes the size of each receive's buffer for in-capsule data
 * @param sharedReceives the size of the shared receive queue that it uses, or 0 if it has receives of its own
 */
public record QueuePairLayout(
        int receives,
        int receiveEntryBytes,
        int inCapsuleBytes,
        int sends,
        int sendEntryBytes,
        int sendSges,
        int sharedReceives) {
    /** A command needs an RDMA WRITE and a Send. The third is for a READ, or an earlier Send that is not yet reaped. */
    private static final int SENDS_PER_COMMAND = 3;

    public static QueuePairLayout ofTarget(int entries, int inCapsuleBytes) {
        return new QueuePairLayout(
                entries, Command.BYTES, inCapsuleBytes, SENDS_PER_COMMAND * entries, Completion.BYTES, 1, 0);
    }

    public static QueuePairLayout ofHost(int entries) {
        return new QueuePairLayout(entries, Completion.BYTES, 0, entries, Command.BYTES, 2, 0);
    }

    public QueuePairLayout withSharedReceives(int count) {
        return new QueuePairLayout(receives, receiveEntryBytes, inCapsuleBytes, sends, sendEntryBytes, sendSges, count);
    }

    /** The same with at most this many sends, and SGEs in each. */
    QueuePairLayout withSendsAtMost(int mostSends, int mostSges) {
        return new QueuePairLayout(
                receives,
                receiveEntryBytes,
                inCapsuleBytes,
                Math.min(sends, mostSends),
                sendEntryBytes,
                Math.min(sendSges, mostSges),
                sharedReceives);
    }

    public int ownReceives() {
        return sharedReceives > 0 ? 0 : receives;
    }

    /** Fits the sizes to the device. The send queue may shrink, because that only costs speed. */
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
        int completionsLeft = limits.completions() - ownReceives() - sharedReceives;
        return withSendsAtMost(Math.min(limits.workRequests(), completionsLeft), sendSges);
    }

    /**
     * The sizes to ask a device for, best first. No attribute gives its limit for inline data. And where receives take
     * fewer SGEs than sends, as on erdma, it reports only the smaller limit.
     */
    List<RcQueuePair.Sizes> sizesToTry(RdmaDevice.Limits limits) {
        return Stream.of(this, withSendsAtMost(sends, limits.maxSges()))
                .distinct()
                .flatMap(layout -> Stream.of(layout.queuePairSizes(true), layout.queuePairSizes(false)))
                .toList();
    }

    boolean isHost() {
        return sendEntryBytes == Command.BYTES;
    }

    /** The most completions that it can have waiting. */
    int completions() {
        return sends + ownReceives() + sharedReceives;
    }

    RcQueuePair.Sizes queuePairSizes(boolean inline) {
        return new RcQueuePair.Sizes(sends, ownReceives(), sendSges, receiveSges(), inline ? sendEntryBytes : 0);
    }

    /** The SGEs of each of its own receives. */
    int receiveSges() {
        return sharedReceives > 0 ? 0 : inCapsuleBytes > 0 ? 2 : 1;
    }

    /** A power of two, so that a send's sequence number finds its place with a mask. */
    int ringEntries() {
        return Integer.highestOneBit(2 * sends - 1);
    }

    long receiveEntriesOffset() {
        return (long) ownReceives() * inCapsuleBytes;
    }

    long sendEntriesOffset() {
        return receiveEntriesOffset() + Math.ceilDiv((long) ownReceives() * receiveEntryBytes, 64) * 64;
    }

    public long pinnedBytes() {
        return Region.wholePages(sendEntriesOffset() + (long) ringEntries() * sendEntryBytes);
    }

    /** The most that a host's queue takes of the budget on any device, with a completion queue of its own. */
    public long mostLockedBytes(LockedMemory budget) {
        RingMemory rings = RingMemory.ofAnyDevice(budget);
        return budget.wholePages(pinnedBytes())
                + rings.queuePairBytes(queuePairSizes(true))
                + rings.completionQueueBytes(completions());
    }
}
