package io.nvmf4j.rdma.sim;

import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.util.ArrayDeque;
import java.util.Queue;

/** A completion queue that must be sized for the worst case, and notifies only of what is added after it was armed. */
final class SimCompletionQueue implements CompletionQueue {
    private record Entry(long id, int status, int lengthBytes, Runnable onPolled) {}

    final SimDevice device;
    final int capacity;

    private final Queue<Entry> entries = new ArrayDeque<>();
    private final int fd;
    private boolean armed;
    private int notifications;

    SimCompletionQueue(SimDevice device, int capacity) {
        this.device = device;
        this.capacity = capacity;
        this.fd = device.fabric.openDescriptor(() -> notifications > 0);
    }

    void add(long id, int status, int lengthBytes, Runnable onPolled) {
        SimFabric.require(entries.size() < capacity, "a completion queue overran");
        entries.add(new Entry(id, status, lengthBytes, onPolled));
        if (armed) {
            armed = false;
            notifications++;
        }
    }

    @Override
    public int poll(long arrayAddress, int maxEntries) {
        device.fabric.requireOpen(this);
        device.polls++;
        int count = 0;
        for (; count < maxEntries && !entries.isEmpty(); count++) {
            Entry entry = entries.remove();
            long out = arrayAddress + count * WorkRequests.COMPLETION_BYTES;
            WorkRequests.putLong(out + WorkRequests.COMPLETION_ID, entry.id());
            WorkRequests.putInt(out + WorkRequests.COMPLETION_STATUS, entry.status());
            // A failed completion's length is undefined.
            WorkRequests.putInt(
                    out + WorkRequests.COMPLETION_LENGTH,
                    entry.status() == WorkRequests.SUCCESS ? entry.lengthBytes() : 64);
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
    public void close() {
        SimFabric.require(
                device.queuePairs().stream().noneMatch(queuePair -> queuePair.completions == this),
                "a completion queue was closed before its queue pairs");
        device.fabric.closed(this);
        device.fabric.closeDescriptor(fd);
    }
}
