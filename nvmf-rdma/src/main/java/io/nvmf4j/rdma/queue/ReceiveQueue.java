package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.WorkRequests;

/**
 * The receive work requests of one queue pair. Each buffer has one, which is filled in once. Free ones are chained and
 * posted together. With a shared receive queue there are none. The queue's reactor owns it.
 */
public final class ReceiveQueue {
    private static final long STRIDE = WorkRequests.RECEIVE_BYTES + 2 * WorkRequests.SGE_BYTES;

    private final RcQueuePair queuePair;
    private final long requests;
    private final long entries;
    private final int entryBytes;
    private long first;
    private long last;
    private int unpostedCount;
    private int postedCount;

    /** Adds every buffer, ready for the first {@link #post}. */
    ReceiveQueue(QueuePairResources resources, int tag) {
        QueuePairLayout layout = resources.layout();
        long capsules = resources.capsules().region().address();
        int key = resources.capsules().localKey();
        queuePair = resources.queuePair();
        requests = resources.requests().address() + SendQueue.requestBytes(layout);
        entries = capsules + layout.receiveEntriesOffset();
        entryBytes = layout.receiveEntryBytes();
        for (int buffer = 0; buffer < layout.ownReceives(); buffer++) {
            long request = requests + buffer * STRIDE;
            long sges = request + WorkRequests.RECEIVE_BYTES;
            WorkRequests.putLong(
                    request + WorkRequests.RECEIVE_ID, WorkRequestIds.of(tag, buffer, WorkRequestIds.RECEIVE));
            WorkRequests.putLong(request + WorkRequests.RECEIVE_LIST, sges);
            WorkRequests.putInt(request + WorkRequests.RECEIVE_LIST_COUNT, layout.receiveSges());
            WorkRequests.putSge(sges, entryAddress(buffer), entryBytes, key);
            WorkRequests.putSge(
                    sges + WorkRequests.SGE_BYTES,
                    capsules + (long) buffer * layout.inCapsuleBytes(),
                    layout.inCapsuleBytes(),
                    key);
            add(buffer);
        }
    }

    public static long requestBytes(QueuePairLayout layout) {
        return layout.ownReceives() * STRIDE;
    }

    public long entryAddress(int buffer) {
        return entries + (long) buffer * entryBytes;
    }

    public void add(int buffer) {
        long request = requests + buffer * STRIDE;
        if (unpostedCount++ == 0) {
            first = request;
        } else {
            WorkRequests.putLong(last + WorkRequests.RECEIVE_NEXT, request);
        }
        last = request;
    }

    /** Returns 0 or an error number. After an error, nothing more may be posted. */
    int post(RdmaCounters counters) {
        if (unpostedCount == 0) {
            return 0;
        }
        WorkRequests.putLong(last + WorkRequests.RECEIVE_NEXT, 0);
        postedCount += unpostedCount;
        unpostedCount = 0;
        counters.add(RdmaCounters.Counter.RECEIVE_DOORBELLS, 1);
        int error = queuePair.postReceive(first);
        if (error != 0) {
            forgetRefused();
        }
        return error;
    }

    /** Refused requests never complete. If the device names none of the chain, all count, and the drain times out. */
    private void forgetRefused() {
        boolean refused = false;
        for (long request = first; request != 0; request = WorkRequests.getLong(request + WorkRequests.RECEIVE_NEXT)) {
            refused |= request == queuePair.refusedRequest();
            postedCount -= refused ? 1 : 0;
        }
    }

    void onCompleted() {
        postedCount--;
    }

    boolean isIdle() {
        return postedCount == 0;
    }
}
