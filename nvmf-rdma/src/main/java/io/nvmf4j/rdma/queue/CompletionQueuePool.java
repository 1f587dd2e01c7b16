package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * Shares completion queues among the queue pairs of one reactor and device, so that an idle turn costs a few polls
 * however many connections there are. An overrun is fatal and not every device can resize a completion queue, so each
 * queue pair reserves its worst case. When there is no room, a new completion queue doubles the total. Thread-safe;
 * methods may block.
 */
public final class CompletionQueuePool {
    private static final int SMALLEST_ENTRIES = 1023;
    private static final int LARGEST_ENTRIES = 32767;

    private static final class Share {
        final Reactor owner;
        final RdmaDevice device;
        final CompletionPoller poller;
        final int entries;
        int reserved;

        Share(Reactor owner, RdmaDevice device, int entries) throws IOException {
            this.owner = owner;
            this.device = device;
            this.poller = new CompletionPoller(owner, device.createCompletionQueue(entries));
            this.entries = entries;
        }
    }

    private final List<Share> shares = new ArrayList<>();

    /** Reserves room until the connection is released. */
    synchronized CompletionPoller reserve(Reactor owner, RdmaDevice device, int entries, CmConnection connection)
            throws IOException {
        Share share = withRoom(owner, device, entries);
        share.reserved += entries;
        connection.onRelease(() -> release(share, entries));
        return share.poller;
    }

    private Share withRoom(Reactor owner, RdmaDevice device, int entries) throws IOException {
        long total = 0;
        for (Share share : shares) {
            if (share.owner.equals(owner) && share.device.equals(device)) {
                if (share.entries - share.reserved >= entries) {
                    return share;
                }
                total += share.entries;
            }
        }
        int wanted = Math.min(
                Math.clamp(total, SMALLEST_ENTRIES, LARGEST_ENTRIES),
                device.limits().completions());
        Share share = new Share(owner, device, Math.max(wanted, entries));
        shares.add(share);
        return share;
    }

    private synchronized void release(Share share, int entries) throws IOException {
        share.reserved -= entries;
        if (share.reserved == 0) {
            shares.remove(share);
            share.poller.completions().close();
        }
    }
}
