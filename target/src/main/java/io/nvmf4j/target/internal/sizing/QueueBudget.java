package io.nvmf4j.target.internal.sizing;

import java.net.InetAddress;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Limits the number of queues on one transport. A queue that was granted to a controller counts as promised whether or
 * not it is connected, so that every granted queue can connect. No single address or host NQN gets the last eighth. The
 * control reactor owns it.
 */
public final class QueueBudget {
    /** Extra connections are allowed, since a host may reconnect a queue before the old one is torn down. */
    private static final int OVERLAP = 4;

    /** A limit on the number of queues, and the advice to log when it is reached. */
    record Bound(int queues, String remedy) {}

    private record Use(int promised, int open) {
        static final Use NONE = new Use(0, 0);

        Use plus(Use other) {
            return new Use(promised + other.promised, open + other.open);
        }
    }

    final int capacity;
    public final int maxEntries;
    public final EvictableQueues evictable = new EvictableQueues();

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
    public void shareMemoryWith(Collection<QueueBudget> all) {
        transports = all;
    }

    /**
     * Takes room for a new connection. An admin queue is promised along with the one I/O queue that every controller is
     * guaranteed. An I/O queue is checked only against the totals, because its controller is unknown until its Connect.
     */
    public boolean tryOpen(InetAddress peer, boolean admin) {
        if (admin && isFullyPromised() || isFullyOpen() || isAtQuota(peer, admin)) {
            return false;
        }
        change(peer, admin ? 2 : 0, 1);
        return true;
    }

    public void close(InetAddress peer, boolean admin) {
        change(peer, admin ? -2 : 0, -1);
    }

    public boolean hasRoomFor(String hostNqn) {
        return hosts.getOrDefault(hostNqn, 0) + 2 <= peerCapacity;
    }

    /** Charges a controller's first two queues to its host NQN. Call it once the host has authenticated, if it must. */
    public void addController(String hostNqn) {
        change(hostNqn, 2);
    }

    public void removeController(String hostNqn) {
        change(hostNqn, -2);
    }

    /** Promises further I/O queues: a quarter of what is left, or less once half is gone, so that later hosts get some. */
    public int grant(InetAddress peer, String hostNqn, int wanted) {
        int left = room() - total.promised;
        int quota = peerCapacity - Math.max(useOf(peer).promised, hosts.getOrDefault(hostNqn, 0));
        int share = 2 * left >= capacity ? left / 4 : Math.min(left, quota) / Math.clamp(capacity / 16, 4, 32);
        int granted = Math.clamp(Math.min(share, quota), 0, wanted);
        change(peer, granted, 0);
        change(hostNqn, granted);
        return granted;
    }

    public void revoke(InetAddress peer, String hostNqn, int granted) {
        change(peer, -granted, 0);
        change(hostNqn, -granted);
    }

    /** Says which limit this address has just met, and what to do. */
    public String shortage(InetAddress peer) {
        String seen = peerCapacity < capacity && isAtQuota(peer, true)
                ? "it has all " + peerCapacity + " queues that one address may have"
                : "all " + room() + " queues are taken";
        return seen + ": " + remedy();
    }

    public String hostShortage() {
        return "it has all " + peerCapacity + " queues that one host may have: " + remedy();
    }

    public boolean isFullyPromised() {
        return total.promised + 2 > room();
    }

    public boolean isAtQuota(InetAddress peer, boolean admin) {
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
