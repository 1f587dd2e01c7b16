package io.nvmf4j.rdma.queue;

import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.WorkRequests;

/** A queue's receive requests: one for each buffer, laid out once and chained as they come free. Its thread owns it. */
public final class ReceiveQueue {
    private static final long STRIDE = WorkRequests.RECEIVE_BYTES + 2 * WorkRequests.PIECE_BYTES;

    private final RcQueuePair queuePair;
    private final long requests;
    private final long entries;
    private final int entryBytes;
    private long first;
    private long last;
    private int gatheredCount;
    private int postedCount;

    /** Gathers every buffer. */
    ReceiveQueue(QueuePairResources equipment, int tag) {
        QueuePairLayout shape = equipment.shape();
        long capsules = equipment.capsules().region().address();
        int key = equipment.capsules().localKey();
        queuePair = equipment.queuePair();
        requests = equipment.requests().address() + SendQueue.requestBytes(shape);
        entries = capsules + shape.inEntriesOffset();
        entryBytes = shape.inEntryBytes();
        for (int buffer = 0; buffer < shape.receives(); buffer++) {
            long request = requests + buffer * STRIDE;
            long pieces = request + WorkRequests.RECEIVE_BYTES;
            WorkRequests.putLong(
                    request + WorkRequests.RECEIVE_ID, WorkRequestIds.of(tag, buffer, WorkRequestIds.RECEIVE));
            WorkRequests.putLong(request + WorkRequests.RECEIVE_LIST, pieces);
            WorkRequests.putInt(request + WorkRequests.RECEIVE_LIST_COUNT, shape.receiveScatter());
            WorkRequests.putPiece(pieces, entryAddress(buffer), entryBytes, key);
            WorkRequests.putPiece(
                    pieces + WorkRequests.PIECE_BYTES,
                    capsules + (long) buffer * shape.inDataBytes(),
                    shape.inDataBytes(),
                    key);
            add(buffer);
        }
    }

    public static long requestBytes(QueuePairLayout shape) {
        return shape.receives() * STRIDE;
    }

    public long entryAddress(int buffer) {
        return entries + (long) buffer * entryBytes;
    }

    public void add(int buffer) {
        long request = requests + buffer * STRIDE;
        if (gatheredCount++ == 0) {
            first = request;
        } else {
            WorkRequests.putLong(last + WorkRequests.RECEIVE_NEXT, request);
        }
        last = request;
    }

    /** Returns 0 or an error number. */
    int post() {
        if (gatheredCount == 0) {
            return 0;
        }
        WorkRequests.putLong(last + WorkRequests.RECEIVE_NEXT, 0);
        postedCount += gatheredCount;
        gatheredCount = 0;
        return queuePair.postReceive(first);
    }

    void onCompleted() {
        postedCount--;
    }

    boolean isIdle() {
        return postedCount == 0;
    }
}
