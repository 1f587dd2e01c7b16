package io.nvmf4j.rdma.target;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.rdma.queue.SharedReceives;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * The queues that use one shared receive queue. Their reactor owns it. No host can empty it for the others, because its
 * buffers are divided like this:
 *
 * <ul>
 *   <li>Commands keep at most a quarter for their in-capsule data, and those of one host an eighth.
 *   <li>A queue pair can stall in the middle of a message, or end there, and so keep or lose one buffer. The group takes
 *       a queue only while that could cost at most half, counting the buffers that are already missing.
 *   <li>The rest is posted again in the turn in which it completes.
 * </ul>
 */
final class SharedReceiveGroup {
    /** A group has at most one queue for this many buffers. */
    static final int BUFFERS_PER_QUEUE = 2;

    final SharedReceives receives;
    final HostShares shares;

    private final String deviceName;
    private final Reactor owner;
    private final RdmaCounters counters;
    private final Set<RdmaTargetQueue> queues = new LinkedHashSet<>();

    /** How many commands the queues can have outstanding. */
    private int entryCount;

    /** The queues that have ended since the last completion. Only a completion shows whether they lost a buffer. */
    private int endedCount;

    private volatile int doubtfulCount;
    private volatile boolean broken;

    SharedReceiveGroup(SharedReceives receives, String deviceName, Reactor owner, RdmaCounters counters) {
        this.receives = receives;
        this.deviceName = deviceName;
        this.owner = owner;
        this.counters = counters;
        this.shares = new HostShares(receives.capsules.count / 8, receives.capsules.count / 4);
    }

    /** Whether it can take another connection beside these. Any thread may call it. */
    boolean hasRoom(int connectionCount) {
        return !broken && connectionCount + doubtfulCount < receives.capsules.count / BUFFERS_PER_QUEUE;
    }

    void add(RdmaTargetQueue queue) {
        queues.add(queue);
        entryCount += queue.slotCount();
        if (broken) {
            failQueues("has failed");
        }
    }

    void remove(RdmaTargetQueue queue) {
        refill();
        queues.remove(queue);
        entryCount -= queue.slotCount();
        endedCount++;
        refill();
    }

    /** Posts a buffer for every command that the queues can send, as far as there are buffers. */
    void refill() {
        if (receives.countCompletions(counters)) {
            endedCount = 0;
        }
        int doubtful = receives.missingCount() + endedCount;
        if (doubtful != doubtfulCount) {
            doubtfulCount = doubtful;
        }
        int error = broken ? 0 : receives.fill(entryCount + endedCount, counters);
        if (error != 0) {
            broken = true;
            failQueues("refused a receive: " + Errno.describe(error));
        }
    }

    /** The device has reported an error. Its queues end, and later connections get another shared receive queue. */
    void onFailed() {
        if (!broken) {
            broken = true;
            failQueues("has failed");
        }
    }

    private void failQueues(String what) {
        String reason = "a shared receive queue of " + deviceName + " " + what;
        owner.execute(() -> List.copyOf(queues).forEach(queue -> queue.fail(reason, DisconnectKind.LINK_LOST)));
    }
}
