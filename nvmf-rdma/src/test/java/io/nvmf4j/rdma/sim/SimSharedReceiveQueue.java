package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.DeviceEvent;
import io.nvmf4j.rdma.verbs.SharedReceiveQueue;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.LinkedHashSet;
import java.util.Queue;
import java.util.Set;

/**
 * A shared receive queue. A message takes its buffer with its first packet. If there is none, a RoCE sender waits and an
 * iWARP connection ends. A queue pair's flush leaves the other buffers alone.
 */
public final class SimSharedReceiveQueue implements SharedReceiveQueue {
    final SimDomain domain;
    final Set<SimQueuePair> queuePairs = new LinkedHashSet<>();

    /** The receives that were posted, and whose completions have not been polled or dropped. */
    int outstanding;

    int notReady;

    private final SimDevice device;
    private final int capacity;
    private final int sges;
    private final long ringBytes;
    private final Queue<Receive> receives = new ArrayDeque<>();
    private int lost;
    private int leakedEntries;
    private boolean held;
    private boolean failed;

    SimSharedReceiveQueue(SimDomain domain, int capacity, int sges) throws ErrnoException {
        this.domain = domain;
        this.device = domain.device;
        this.capacity = capacity;
        this.sges = sges;
        this.ringBytes = device.profile.rings().sharedReceiveQueueBytes(capacity, sges);
        device.pinRing("ibv_create_srq", ringBytes);
        device.sharedReceiveQueues.add(this);
        domain.users++;
    }

    /** While set, messages find it empty. */
    public void holdEmpty(boolean on) {
        held = on;
    }

    /** Reports SRQ_ERR, and moves its queue pairs to the error state. No message finds a buffer again. */
    public void fail() {
        failed = true;
        device.report(new DeviceEvent(DeviceEvent.Type.SRQ_ERR, this, 0));
        queuePairs.forEach(SimQueuePair::fail);
    }

    public int capacity() {
        return capacity;
    }

    /** How many receives wait for a message. */
    public int posted() {
        return receives.size();
    }

    /** How many messages have found it empty. */
    public int notReady() {
        return notReady;
    }

    /** How many receives were taken and will never complete. */
    public int lost() {
        return lost;
    }

    @Override
    public int postReceive(long firstAddress) {
        device.fabric.requireOpen(this);
        try {
            device.calls.injectFault("ibv_post_srq_recv");
        } catch (ErrnoException e) {
            return e.errno();
        }
        for (long request = firstAddress;
                request != 0;
                request = WorkRequests.getLong(request + WorkRequests.RECEIVE_NEXT)) {
            SimFabric.require(outstanding < capacity, "a shared receive queue overran");
            if (outstanding + leakedEntries == capacity) {
                return Errno.ENOMEM;
            }
            outstanding++;
            receives.add(Receive.read(request, sges, domain));
        }
        device.completionQueues.forEach(SimCompletionQueue::requireRoom);
        return 0;
    }

    @Override
    public void close() throws IOException {
        device.destroy("ibv_destroy_srq", this);
        SimFabric.require(queuePairs.isEmpty(), "a shared receive queue was closed before its queue pairs");
        device.sharedReceiveQueues.remove(this);
        device.unpinRing(ringBytes);
        domain.users--;
    }

    boolean isEmpty() {
        return held || failed || receives.isEmpty();
    }

    Receive take() {
        return isEmpty() ? null : receives.poll();
    }

    void lose() {
        outstanding--;
        lost++;
        leakedEntries += device.has(Behaviour.LEAKS_SHARED_ENTRIES) ? 1 : 0;
    }
}
