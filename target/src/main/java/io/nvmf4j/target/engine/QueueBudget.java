package io.nvmf4j.target.engine;

import java.net.InetAddress;
import java.util.HashMap;
import java.util.Map;

/**
 * The room for queues on one transport. A granted queue is promised from then on, whether or not it is connected, so
 * every granted queue can connect. No one address gets the last eighth. The control reactor owns it.
 */
final class QueueBudget {
    /** A host may connect a queue again before its old connection has been torn down. */
    private static final int OVERLAP = 4;

    private record Use(int promised, int open) {
        static final Use NONE = new Use(0, 0);

        Use plus(Use other) {
            return new Use(promised + other.promised, open + other.open);
        }
    }

    final int capacity;
    final int maxEntries;

    private final int peerCapacity;
    private final Map<InetAddress, Use> peers = new HashMap<>();
    private Use total = Use.NONE;

    QueueBudget(int capacity, int maxEntries) {
        this.capacity = capacity;
        this.maxEntries = maxEntries;
        this.peerCapacity = capacity - capacity / 8;
    }

    /** Takes room for an admin queue, and for the one I/O queue that every controller is sure of. */
    boolean tryOpenAdminQueue(InetAddress peer) {
        if (total.promised + 2 > capacity || useOf(peer).promised + 2 > peerCapacity || isAtItsOpenLimit(peer)) {
            return false;
        }
        change(peer, 2, 1);
        return true;
    }

    void closeAdminQueue(InetAddress peer) {
        change(peer, -2, -1);
    }

    /** Promises further I/O queues: at most a quarter of what is left, so that later hosts get some too. */
    int grant(InetAddress peer, int wanted) {
        int granted = Math.min((capacity - total.promised) / 4, peerCapacity - useOf(peer).promised);
        granted = Math.clamp(granted, 0, wanted);
        change(peer, granted, 0);
        return granted;
    }

    void revoke(InetAddress peer, int granted) {
        change(peer, -granted, 0);
    }

    /** Whose I/O queue a connection is shows only with its Connect, so this checks the totals. */
    boolean tryOpenIoQueue(InetAddress peer) {
        if (total.open >= capacity + OVERLAP || isAtItsOpenLimit(peer)) {
            return false;
        }
        change(peer, 0, 1);
        return true;
    }

    void closeIoQueue(InetAddress peer) {
        change(peer, 0, -1);
    }

    /** Says which limit this address has just met. */
    String shortage(InetAddress peer) {
        return peerCapacity < capacity && (useOf(peer).promised + 2 > peerCapacity || isAtItsOpenLimit(peer))
                ? "it has all " + peerCapacity + " queues that one address may have"
                : "all " + capacity + " queues are taken";
    }

    private boolean isAtItsOpenLimit(InetAddress peer) {
        return useOf(peer).open >= peerCapacity + OVERLAP;
    }

    private Use useOf(InetAddress peer) {
        return peers.getOrDefault(peer, Use.NONE);
    }

    private void change(InetAddress peer, int promised, int open) {
        Use step = new Use(promised, open);
        total = total.plus(step);
        peers.merge(peer, step, Use::plus);
        peers.remove(peer, Use.NONE);
    }
}
