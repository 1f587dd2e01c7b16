package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.DeviceEvent;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Queue;

/** A completion queue that must be sized for the worst case, and notifies only of what is added after it was armed. */
public final class SimCompletionQueue implements CompletionQueue {
    /** @param onPolled null for a flush entry that has no request */
    private record Entry(
            SimQueuePair queuePair, long id, int status, int lengthBytes, boolean shared, Runnable onPolled) {}

    final SimDevice device;

    private final int capacity;
    private final long ringBytes;
    private final Queue<Entry> entries = new ArrayDeque<>();
    private final Map<SimSharedReceiveQueue, Integer> sharedUsers = new LinkedHashMap<>();
    private final int fd;
    private Runnable poller;
    private int users;
    private int reserved;
    private int emptyFlushes;
    private int notifications;
    private long polls;
    private boolean armed;
    private boolean silent;

    SimCompletionQueue(SimDevice device, int capacity) throws ErrnoException {
        this.device = device;
        this.capacity = capacity;
        this.ringBytes = device.profile.rings().completionQueueBytes(capacity, device.machine.memlock.pageBytes());
        device.pinRing("ibv_create_cq", ringBytes);
        device.completionQueues.add(this);
        this.fd = device.fabric.openDescriptor(() -> notifications > 0);
    }

    /** Reports CQ_ERR, and nothing else ever again. Its queue pairs go to the error state. */
    public void fail() {
        silent = true;
        device.report(new DeviceEvent(DeviceEvent.Type.CQ_ERR, this, 0));
        device.queuePairs.stream()
                .filter(queuePair -> queuePair.completions == this)
                .forEach(SimQueuePair::enterError);
    }

    public int capacity() {
        return capacity;
    }

    @Override
    public int poll(long arrayAddress, int maxEntries) {
        device.fabric.requireOpen(this);
        device.polls++;
        polls++;
        if (device.fabric.threads.reactor() != null) {
            poller = device.fabric.threads.reactor();
        }
        int count = 0;
        while (count < maxEntries && !entries.isEmpty() && !silent) {
            Entry entry = entries.remove();
            if (entry.onPolled() == null) {
                emptyFlushes--;
                break;
            }
            write(entry, arrayAddress + count++ * WorkRequests.COMPLETION_BYTES);
            entry.onPolled().run();
        }
        return count;
    }

    @Override
    public boolean arm() {
        device.fabric.requireOpen(this);
        armed = true;
        return true;
    }

    @Override
    public int fd() {
        return fd;
    }

    @Override
    public void takeNotification() {
        device.fabric.requireOpen(this);
        notifications = Math.max(notifications - 1, 0);
    }

    @Override
    public void close() throws IOException {
        device.destroy("ibv_destroy_cq", this);
        SimFabric.require(users == 0, "a completion queue was closed before its queue pairs");
        device.completionQueues.remove(this);
        device.unpinRing(ringBytes);
        device.fabric.closeDescriptor(fd);
    }

    void attach(int worstCase, SimSharedReceiveQueue shared) {
        users++;
        reserved += worstCase;
        if (shared != null) {
            sharedUsers.merge(shared, 1, Integer::sum);
        }
        requireRoom();
    }

    void detach(int worstCase, SimSharedReceiveQueue shared) {
        users--;
        reserved -= worstCase;
        if (shared != null) {
            sharedUsers.computeIfPresent(shared, (_, count) -> count == 1 ? null : count - 1);
        }
    }

    /** One peer can take every buffer of a shared receive queue. */
    void requireRoom() {
        int worstCase = reserved;
        for (SimSharedReceiveQueue shared : sharedUsers.keySet()) {
            worstCase += shared.outstanding;
        }
        SimFabric.require(worstCase <= capacity, "a completion queue could overrun");
    }

    void add(SimQueuePair queuePair, long id, int status, int lengthBytes, boolean shared, Runnable onPolled) {
        SimFabric.require(silent || entries.size() - emptyFlushes < capacity, "a completion queue overran");
        append(new Entry(queuePair, id, status, lengthBytes, shared, onPolled));
    }

    void addEmptyFlush(SimQueuePair queuePair) {
        emptyFlushes++;
        append(new Entry(queuePair, 0, WorkRequests.FLUSHED, 0, false, null));
    }

    boolean hasEntriesOf(SimQueuePair queuePair) {
        return !silent && entries.stream().anyMatch(entry -> entry.queuePair() == queuePair);
    }

    /** Gives the reactor that polled last a turn now, and returns whether it polled again. */
    boolean isPolledMeanwhile() {
        long before = polls;
        if (poller != null && device.fabric.threads.reactor() == null) {
            poller.run();
        }
        return polls > before;
    }

    void dropEntriesOf(SimQueuePair queuePair) {
        for (Iterator<Entry> each = entries.iterator(); each.hasNext(); ) {
            Entry entry = each.next();
            if (entry.queuePair() == queuePair) {
                each.remove();
                emptyFlushes -= entry.onPolled() == null ? 1 : 0;
                if (entry.shared()) {
                    queuePair.shared.lose();
                }
            }
        }
    }

    private void append(Entry entry) {
        entries.add(entry);
        if (armed && !silent) {
            armed = false;
            notifications++;
        }
    }

    private void write(Entry entry, long out) {
        boolean failed = entry.status() != WorkRequests.SUCCESS;
        boolean rubbish = failed && device.has(Behaviour.RUBBISH_IN_ERRORS);
        for (int at = 0; at < WorkRequests.COMPLETION_BYTES; at += Long.BYTES) {
            WorkRequests.putLong(out + at, rubbish ? device.fabric.chance.nextLong() : 0);
        }
        if (!rubbish) {
            // A failed completion's length is undefined.
            WorkRequests.putInt(out + WorkRequests.COMPLETION_LENGTH, failed ? 64 : entry.lengthBytes());
        }
        WorkRequests.putLong(out + WorkRequests.COMPLETION_ID, entry.id());
        WorkRequests.putInt(out + WorkRequests.COMPLETION_STATUS, entry.status());
        WorkRequests.putInt(
                out + WorkRequests.COMPLETION_QUEUE_PAIR, entry.queuePair().number());
        WorkRequests.putInt(out + WorkRequests.COMPLETION_VENDOR_ERROR, failed ? SimDevice.VENDOR_ERROR : 0);
    }
}
