package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.memory.Span;
import io.nvmf4j.proto.Command;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.WorkRequests;

/**
 * A queue's send requests. Its thread owns it. They are linked once, and each turn fills them from the start, since a
 * request is free as soon as it is posted.
 *
 * <p>Sends and WRITEs complete in sequence, so a completion stands for all before it. The last of every chain is
 * signalled: nothing stays unreclaimed when traffic stops, and a drain needs no marker, which siw would never flush.
 * READs are outside that sequence, because siw completes a later Send while a READ's data is still on its way.
 */
public final class SendQueue {
    /** The note of a request whose end nobody waits for. */
    public static final int NO_NOTE = -1;

    private static final long STRIDE = WorkRequests.SEND_BYTES + 2 * WorkRequests.PIECE_BYTES;

    private final RcQueuePair queuePair;
    private final long requests;
    private final long entries;
    private final int entryBytes;
    private final int entryKey;
    private final int entryFlags;
    private final int writeFlags;
    private final int capacity;
    private final int tag;
    private final int[] notes;
    private long nextRequest;
    private long lastOrdered;
    private int gatheredReads;
    private int postedReads;
    private int nextSequence;
    private int postedSequence;
    private int reapedSequence;

    SendQueue(QueuePairResources equipment, int tag) {
        QueuePairLayout shape = equipment.shape();
        queuePair = equipment.queuePair();
        requests = equipment.requests().address();
        entries = equipment.capsules().region().address() + shape.outEntriesOffset();
        entryBytes = shape.outEntryBytes();
        entryKey = equipment.capsules().localKey();
        entryFlags = equipment.inline() ? WorkRequests.INLINE : 0;
        // siw lends an unsignalled WRITE's pages to TCP, which may read them after a later Send has completed.
        writeFlags = equipment.iwarp() ? WorkRequests.SIGNALLED : 0;
        capacity = shape.sends();
        this.tag = tag;
        nextRequest = requests;
        notes = new int[shape.ringEntries()];
        for (int i = 0; i < capacity; i++) {
            long request = requests + i * STRIDE;
            WorkRequests.putLong(request + WorkRequests.SEND_NEXT, request + STRIDE);
            WorkRequests.putLong(request + WorkRequests.SEND_LIST, request + WorkRequests.SEND_BYTES);
        }
    }

    public static long requestBytes(QueuePairLayout shape) {
        return shape.sends() * STRIDE;
    }

    /** How many more requests fit. */
    public int room() {
        return capacity - (nextSequence - reapedSequence) - gatheredReads - postedReads;
    }

    /** Where to write the entry that the next Send carries. It stays untouched until that request is reaped. */
    public long nextEntryAddress() {
        return entries + (long) (nextSequence & notes.length - 1) * entryBytes;
    }

    /** Adds a Send of the entry alone. */
    public void send(int note, boolean signalled) {
        long entry = nextEntryAddress();
        long request = add(WorkRequests.SEND, signalled ? entryFlags | WorkRequests.SIGNALLED : entryFlags, 1, note);
        WorkRequests.putPiece(request + WorkRequests.SEND_BYTES, entry, entryBytes, entryKey);
    }

    /** Adds a Send of the entry and in-capsule data. */
    public void send(int note, Span data, int localKey) {
        long entry = nextEntryAddress();
        long pieces = add(WorkRequests.SEND, 0, 2, note) + WorkRequests.SEND_BYTES;
        WorkRequests.putPiece(pieces, entry, entryBytes, entryKey);
        WorkRequests.putPiece(pieces + WorkRequests.PIECE_BYTES, data.address(), data.lengthBytes(), localKey);
    }

    /** Adds a WRITE of the data to the host's memory that the command describes. */
    public void write(Span data, int localKey, Command command) {
        aim(add(WorkRequests.WRITE, writeFlags, 1, NO_NOTE), data, localKey, command);
    }

    /** Adds a READ the other way, which ends with a completion of its own. */
    public void read(int slotIndex, Span data, int localKey, Command command) {
        // To some devices a piece of length 0 means 2 GiB.
        long request = fill(
                WorkRequestIds.of(tag, slotIndex, WorkRequestIds.READ),
                WorkRequests.READ,
                WorkRequests.SIGNALLED,
                data.isEmpty() ? 0 : 1);
        aim(request, data, localKey, command);
        gatheredReads++;
    }

    /** Returns 0 or an error number. */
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
        postedReads += gatheredReads;
        gatheredReads = 0;
        long last = nextRequest - STRIDE;
        nextRequest = requests;
        WorkRequests.putLong(last + WorkRequests.SEND_NEXT, 0);
        int error = queuePair.postSend(requests);
        WorkRequests.putLong(last + WorkRequests.SEND_NEXT, last + STRIDE);
        return error;
    }

    /** How many requests the completion with this sequence number ends. The caller reaps them. */
    int endedBy(int sequence) {
        int count = sequence + 1 - reapedSequence & WorkRequestIds.NUMBER_MASK;
        return count <= postedSequence - reapedSequence ? count : 0;
    }

    /** Frees the oldest Send or WRITE, and returns its note. */
    int reap() {
        return notes[reapedSequence++ & notes.length - 1];
    }

    void reapRead() {
        postedReads--;
    }

    boolean isIdle() {
        return reapedSequence == postedSequence && postedReads == 0;
    }

    private long add(int opcode, int flags, int pieces, int note) {
        lastOrdered = fill(WorkRequestIds.of(tag, nextSequence, WorkRequestIds.ORDERED), opcode, flags, pieces);
        notes[nextSequence++ & notes.length - 1] = note;
        return lastOrdered;
    }

    private long fill(long id, int opcode, int flags, int pieces) {
        if (room() <= 0) {
            throw new IllegalStateException("the send queue is full");
        }
        long request = nextRequest;
        nextRequest += STRIDE;
        WorkRequests.putLong(request + WorkRequests.SEND_ID, id);
        WorkRequests.putInt(request + WorkRequests.SEND_LIST_COUNT, pieces);
        WorkRequests.putInt(request + WorkRequests.SEND_OPCODE, opcode);
        WorkRequests.putInt(request + WorkRequests.SEND_FLAGS, flags);
        return request;
    }

    private static void aim(long request, Span data, int localKey, Command command) {
        WorkRequests.putPiece(request + WorkRequests.SEND_BYTES, data.address(), data.lengthBytes(), localKey);
        WorkRequests.putLong(request + WorkRequests.SEND_REMOTE_ADDRESS, command.sglAddress());
        WorkRequests.putInt(request + WorkRequests.SEND_REMOTE_KEY, command.sglKey());
    }
}
