package io.nvmf4j.rdma;

import io.nvmf4j.rdma.verbs.QueuePair;
import io.nvmf4j.rdma.verbs.Work;

/** A queue's receive requests: one for each buffer, laid out once and chained as they come free. Its thread owns it. */
final class ReceiveQueue {
    private static final long STRIDE = Work.RECEIVE_BYTES + 2 * Work.PIECE_BYTES;

    private final QueuePair queuePair;
    private final long requests;
    private final long entries;
    private final int entryBytes;
    private long first;
    private long last;
    private int gatheredCount;
    private int postedCount;

    /** Gathers every buffer. */
    ReceiveQueue(Equipment equipment, int tag) {
        QueueShape shape = equipment.shape();
        long capsules = equipment.capsules().region().address();
        int key = equipment.capsules().localKey();
        queuePair = equipment.queuePair();
        requests = equipment.requests().address() + SendQueue.requestBytes(shape);
        entries = capsules + shape.inEntriesOffset();
        entryBytes = shape.inEntryBytes();
        for (int buffer = 0; buffer < shape.receives(); buffer++) {
            long request = requests + buffer * STRIDE;
            long pieces = request + Work.RECEIVE_BYTES;
            Work.putLong(request + Work.RECEIVE_ID, WorkIds.of(tag, buffer, WorkIds.RECEIVE));
            Work.putLong(request + Work.RECEIVE_LIST, pieces);
            Work.putInt(request + Work.RECEIVE_LIST_COUNT, shape.receiveScatter());
            Work.putPiece(pieces, entryAddress(buffer), entryBytes, key);
            Work.putPiece(
                    pieces + Work.PIECE_BYTES,
                    capsules + (long) buffer * shape.inDataBytes(),
                    shape.inDataBytes(),
                    key);
            add(buffer);
        }
    }

    static long requestBytes(QueueShape shape) {
        return shape.receives() * STRIDE;
    }

    long entryAddress(int buffer) {
        return entries + (long) buffer * entryBytes;
    }

    void add(int buffer) {
        long request = requests + buffer * STRIDE;
        if (gatheredCount++ == 0) {
            first = request;
        } else {
            Work.putLong(last + Work.RECEIVE_NEXT, request);
        }
        last = request;
    }

    /** Returns 0 or an error number. */
    int post() {
        if (gatheredCount == 0) {
            return 0;
        }
        Work.putLong(last + Work.RECEIVE_NEXT, 0);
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
