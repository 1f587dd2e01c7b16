package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.proto.Command;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.WorkRequests;
import org.jspecify.annotations.Nullable;

/**
 * The send work requests of one queue pair. The queue's reactor owns it. The requests are linked once. Each turn fills
 * them from the start, because a request's memory is free as soon as it is posted.
 *
 * <p>Sends and RDMA WRITEs complete in order, so one completion covers all earlier ones. The last of them in each chain
 * is signalled. So everything is reaped when traffic stops, and a drain needs no marker request, which siw would never
 * flush. RDMA READs are counted separately, because siw completes a later Send while a READ's data is still arriving.
 */
public final class SendQueue {
    /** In place of a slot index, for a request whose completion nobody waits for. */
    public static final int NO_SLOT = -1;

    private static final long STRIDE = WorkRequests.SEND_BYTES + 2 * WorkRequests.SGE_BYTES;

    private final RcQueuePair queuePair;
    private final long requests;
    private final long entries;
    private final int entryBytes;
    private final int entryKey;
    private final int entryFlags;
    private final int capacity;
    private final int tag;
    private final int[] slotIndexes;
    private @Nullable RdmaCounters counters;
    private int invalidateFlags;
    private long nextRequest;
    private long lastOrdered;
    private int unpostedReads;
    private int unpostedWrites;
    private int unpostedInvalidations;
    private int postedReads;
    private int nextSequence;
    private int postedSequence;
    private int reapedSequence;

    SendQueue(QueuePairResources resources, int tag) {
        QueuePairLayout layout = resources.layout();
        queuePair = resources.queuePair();
        requests = resources.requests().address();
        entries = resources.capsules().region().address() + layout.sendEntriesOffset();
        entryBytes = layout.sendEntryBytes();
        entryKey = resources.capsules().localKey();
        entryFlags = resources.inline() ? WorkRequests.INLINE : 0;
        capacity = layout.sends();
        this.tag = tag;
        nextRequest = requests;
        slotIndexes = new int[layout.ringEntries()];
        for (int i = 0; i < capacity; i++) {
            long request = requests + i * STRIDE;
            WorkRequests.putLong(request + WorkRequests.SEND_NEXT, request + STRIDE);
            WorkRequests.putLong(request + WorkRequests.SEND_LIST, request + WorkRequests.SEND_BYTES);
        }
    }

    public static long requestBytes(QueuePairLayout layout) {
        return layout.sends() * STRIDE;
    }

    /** Has it count what it posts, and prepares it for {@link #sendWithInvalidate}. */
    public void setUpForTarget(RdmaCounters reactorCounters, RdmaDevice.Limits limits) {
        counters = reactorCounters;
        // siw takes inline data only in a plain Send or a WRITE.
        invalidateFlags = limits.vendorId() == RdmaDevice.Limits.SOFT_IWARP_VENDOR ? 0 : entryFlags;
    }

    /** The RDMA READs that have been added and have not completed. */
    public int outstandingReads() {
        return unpostedReads + postedReads;
    }

    /** How many more requests fit. */
    public int freeEntries() {
        return capacity - (nextSequence - reapedSequence) - unpostedReads - postedReads;
    }

    /** Where to write the command or completion for the next Send. It is not reused until that Send is reaped. */
    public long nextEntryAddress() {
        return entries + (long) (nextSequence & slotIndexes.length - 1) * entryBytes;
    }

    /** Adds a Send of the entry at {@link #nextEntryAddress}. */
    public void send(int slotIndex, boolean signalled) {
        long entry = nextEntryAddress();
        long request =
                add(WorkRequests.SEND, signalled ? entryFlags | WorkRequests.SIGNALLED : entryFlags, 1, slotIndex);
        WorkRequests.putSge(request + WorkRequests.SEND_BYTES, entry, entryBytes, entryKey);
    }

    /** Adds a Send of the entry that also invalidates one of the peer's keys. */
    public void sendWithInvalidate(int slotIndex, boolean signalled, int remoteKey) {
        long entry = nextEntryAddress();
        int flags = signalled ? invalidateFlags | WorkRequests.SIGNALLED : invalidateFlags;
        long request = add(WorkRequests.SEND_WITH_INVALIDATE, flags, 1, slotIndex);
        WorkRequests.putSge(request + WorkRequests.SEND_BYTES, entry, entryBytes, entryKey);
        WorkRequests.putInt(request + WorkRequests.SEND_INVALIDATE_KEY, remoteKey);
        WorkRequests.putInt(request + WorkRequests.SEND_REMOTE_KEY, remoteKey); // siw's provider reads it from here.
        unpostedInvalidations++;
    }

    /** Adds a Send of the entry and in-capsule data. */
    public void send(int slotIndex, Span data, int localKey) {
        long entry = nextEntryAddress();
        long sges = add(WorkRequests.SEND, 0, 2, slotIndex) + WorkRequests.SEND_BYTES;
        WorkRequests.putSge(sges, entry, entryBytes, entryKey);
        WorkRequests.putSge(sges + WorkRequests.SGE_BYTES, data.address(), data.lengthBytes(), localKey);
    }

    /** Adds an RDMA WRITE to the host memory that the command's keyed SGL describes, at an offset within it. */
    public void write(
            int slotIndex,
            boolean signalled,
            long address,
            int lengthBytes,
            int localKey,
            Command command,
            int offsetBytes) {
        long request = add(WorkRequests.WRITE, signalled ? WorkRequests.SIGNALLED : 0, 1, slotIndex);
        WorkRequests.putSge(request + WorkRequests.SEND_BYTES, address, lengthBytes, localKey);
        setRemote(request, command, offsetBytes);
        unpostedWrites++;
    }

    /** Adds an RDMA READ from the host memory that the command's keyed SGL describes. It is always signalled. */
    public void read(int slotIndex, long address, int lengthBytes, int localKey, Command command, int offsetBytes) {
        // Some devices take an SGE of length 0 to mean 2 GiB.
        long request = fill(
                WorkRequestIds.of(tag, slotIndex, WorkRequestIds.READ),
                WorkRequests.READ,
                WorkRequests.SIGNALLED,
                lengthBytes == 0 ? 0 : 1);
        WorkRequests.putSge(request + WorkRequests.SEND_BYTES, address, lengthBytes, localKey);
        setRemote(request, command, offsetBytes);
        unpostedReads++;
    }

    /** Returns 0 or an error number. After an error, nothing more may be posted. */
    int post() {
        if (nextRequest == requests) {
            return 0;
        }
        if (nextSequence != postedSequence) {
            WorkRequests.putInt(
                    lastOrdered + WorkRequests.SEND_FLAGS,
                    WorkRequests.getInt(lastOrdered + WorkRequests.SEND_FLAGS) | WorkRequests.SIGNALLED);
            postedSequence = nextSequence;
        }
        if (counters != null) {
            count(counters);
        }
        postedReads += unpostedReads;
        unpostedReads = 0;
        long last = nextRequest - STRIDE;
        nextRequest = requests;
        WorkRequests.putLong(last + WorkRequests.SEND_NEXT, 0);
        int error = queuePair.postSend(requests);
        WorkRequests.putLong(last + WorkRequests.SEND_NEXT, last + STRIDE);
        if (error != 0) {
            forgetRefused(last);
        }
        return error;
    }

    /** How many requests the completion with this sequence number covers. The caller reaps them. */
    int completedBy(int sequence) {
        int count = sequence + 1 - reapedSequence & WorkRequestIds.NUMBER_MASK;
        return count <= postedSequence - reapedSequence ? count : 0;
    }

    /** Frees the oldest Send or WRITE, and returns its slot index or {@link #NO_SLOT}. */
    int reap() {
        return slotIndexes[reapedSequence++ & slotIndexes.length - 1];
    }

    void reapRead() {
        postedReads--;
    }

    boolean isIdle() {
        return reapedSequence == postedSequence && postedReads == 0;
    }

    /** Refused requests never complete. If the device names none of the chain, all count, and the drain times out. */
    private void forgetRefused(long last) {
        for (long request = queuePair.refusedRequest(); request >= requests && request <= last; request += STRIDE) {
            if (WorkRequests.getInt(request + WorkRequests.SEND_OPCODE) == WorkRequests.READ) {
                postedReads--;
                unpostedReads++;
            } else {
                postedSequence--;
            }
        }
    }

    private long add(int opcode, int flags, int sges, int slotIndex) {
        int kind = opcode == WorkRequests.WRITE ? WorkRequestIds.WRITE : WorkRequestIds.SEND;
        lastOrdered = fill(WorkRequestIds.of(tag, nextSequence, kind), opcode, flags, sges);
        slotIndexes[nextSequence++ & slotIndexes.length - 1] = slotIndex;
        return lastOrdered;
    }

    private long fill(long id, int opcode, int flags, int sges) {
        if (freeEntries() <= 0) {
            throw new IllegalStateException("the send queue is full");
        }
        long request = nextRequest;
        nextRequest += STRIDE;
        WorkRequests.putLong(request + WorkRequests.SEND_ID, id);
        WorkRequests.putInt(request + WorkRequests.SEND_LIST_COUNT, sges);
        WorkRequests.putInt(request + WorkRequests.SEND_OPCODE, opcode);
        WorkRequests.putInt(request + WorkRequests.SEND_FLAGS, flags);
        return request;
    }

    private void count(RdmaCounters into) {
        into.add(Counter.SEND_DOORBELLS, 1);
        into.add(Counter.READS, unpostedReads);
        into.add(Counter.WRITES, unpostedWrites);
        into.add(Counter.INVALIDATIONS, unpostedInvalidations);
        unpostedWrites = 0;
        unpostedInvalidations = 0;
    }

    private static void setRemote(long request, Command command, int offsetBytes) {
        WorkRequests.putLong(request + WorkRequests.SEND_REMOTE_ADDRESS, command.sglAddress() + offsetBytes);
        WorkRequests.putInt(request + WorkRequests.SEND_REMOTE_KEY, command.sglKey());
    }
}
