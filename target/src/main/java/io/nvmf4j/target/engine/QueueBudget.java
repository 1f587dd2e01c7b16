package io.nvmf4j.target.engine;

import java.net.InetAddress;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The room for queues on one transport. A granted queue is promised from then on, whether or not it is connected, so
 * every granted queue can connect. No one address or host NQN gets the last eighth. The control reactor owns it.
 */
final class QueueBudget {
    /** A host may connect a queue again before its old connection has been torn down. */
    private static final int OVERLAP = 4;

    /** A number of queues, and what to do about it when they are all taken. */
    record Bound(int queues, String remedy) {}

    private record Use(int promised, int open) {
        static final Use NONE = new Use(0, 0);

        Use plus(Use other) {
            return new Use(promised + other.promised, open + other.open);
        }
    }

    final int capacity;
    final int maxEntries;
    final UnclaimedQueues unclaimed = new UnclaimedQueues();

    private final Bound own;
    private final Bound memory;
    private final int peerCapacity;
    private final Map<InetAddress, Use> peers = new HashMap<>();
    private final Map<String, Integer> hosts = new HashMap<>();
    private Collection<QueueBudget> transports = List.of();
    private Use total = Use.NONE;

    /** {@code memory} is what would fit if no other transport had any queue. */
    QueueBudget(Bound own, Bound memory, int maxEntries) {
        this.own = own;
        this.memory = memory;
        this.capacity = Math.min(own.queues, memory.queues);
        this.maxEntries = maxEntries;
        this.peerCapacity = capacity - capacity / 8;
    }

    /** The collection holds the budgets of all transports, now and later. */
    void shareMemoryWith(Collection<QueueBudget> all) {
        transports = all;
    }

    /** Takes room for an admin queue, and for the one I/O queue that every controller is sure of. */
    boolean tryOpenAdminQueue(InetAddress peer) {
        if (isFullyPromised() || isFullyOpen() || isAtItsQuota(peer, true)) {
            return false;
        }
        change(peer, 2, 1);
        return true;
    }

    void closeAdminQueue(InetAddress peer) {
        change(peer, -2, -1);
    }

    /** Whose I/O queue a connection is shows only with its Connect, so this checks the totals. */
    boolean tryOpenIoQueue(InetAddress peer) {
        if (isFullyOpen() || isAtItsQuota(peer, false)) {
            return false;
        }
        change(peer, 0, 1);
        return true;
    }

    void closeIoQueue(InetAddress peer) {
        change(peer, 0, -1);
    }

    boolean hasRoomFor(String hostNqn) {
        return hosts.getOrDefault(hostNqn, 0) + 2 <= peerCapacity;
    }

    /** Counts a controller's first two queues for its host, once that is more than a name. */
    void addController(String hostNqn) {
        change(hostNqn, 2);
    }

    void removeController(String hostNqn) {
        change(hostNqn, -2);
    }

    /** Promises further I/O queues: a quarter of what is left, or less once half is gone, so that later hosts get some. */
    int grant(InetAddress peer, String hostNqn, int wanted) {
        int left = room() - total.promised;
        int quota = peerCapacity - Math.max(useOf(peer).promised, hosts.getOrDefault(hostNqn, 0));
        int share = 2 * left >= capacity ? left / 4 : Math.min(left, quota) / Math.clamp(capacity / 16, 4, 32);
        int granted = Math.clamp(Math.min(share, quota), 0, wanted);
        change(peer, granted, 0);
        change(hostNqn, granted);
        return granted;
    }

    void revoke(InetAddress peer, String hostNqn, int granted) {
        change(peer, -granted, 0);
        change(hostNqn, -granted);
    }

    /** Says which limit this address has just met, and what to do. */
    String shortage(InetAddress peer) {
        String seen = peerCapacity < capacity && isAtItsQuota(peer, true)
                ? "it has all " + peerCapacity + " queues that one address may have"
                : "all " + room() + " queues are taken";
        return seen + ": " + remedy();
    }

    String hostShortage() {
        return "it has all " + peerCapacity + " queues that one host may have: " + remedy();
    }

    boolean isFullyPromised() {
        return total.promised + 2 > room();
    }

    boolean isAtItsQuota(InetAddress peer, boolean admin) {
        return useOf(peer).open >= peerCapacity + OVERLAP || admin && useOf(peer).promised + 2 > peerCapacity;
    }

    private boolean isFullyOpen() {
        return total.open >= Math.max(room(), total.promised) + OVERLAP;
    }

    private String remedy() {
        return (room() < own.queues ? memory : own).remedy;
    }

    /** The capacity, less the memory that other transports have taken. */
    private int room() {
        double takenByOthers = transports.stream()
                .filter(other -> other != this)
                .mapToDouble(other -> (double) Math.max(other.total.promised, other.total.open) / other.memory.queues)
                .sum();
        return (int) Math.clamp(memory.queues * (1 - takenByOthers), 0, capacity);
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

    private void change(String hostNqn, int promised) {
        hosts.merge(hostNqn, promised, Integer::sum);
        hosts.remove(hostNqn, 0);
    }
}
