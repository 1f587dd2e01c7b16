package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.core.os.Clock;
import io.nvmf4j.target.internal.sizing.PeerUse.Queues;
import io.nvmf4j.target.internal.sizing.Resource.Price;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;

/**
 * Limits the number of queues on one RDMA device, or on TCP, and fixes their size. A queue that was granted to a controller
 * counts as promised whether or not it is connected, so that every granted queue can connect. No single address or host NQN
 * gets the last eighth. The control reactor owns it.
 */
public final class QueueBudget {
    /** Extra connections are allowed, since a host may reconnect a queue before the old one is torn down. */
    private static final int OVERLAP = 4;

    /** So many are kept for the admin queues and first I/O queues of 1,024 controllers. */
    private static final int RESERVED_QUEUES = 2048;

    /** So many are never part of that reserve, so that the first hosts of a small target get further queues too. */
    private static final int UNRESERVED_QUEUES = 256;

    /** The smallest capacity that has the whole reserve. */
    static final int CAPACITY_FOR_RESERVE = RESERVED_QUEUES + UNRESERVED_QUEUES;

    /** A lowered budget doubles this often. It is longer than the 10 s after which a Linux host tries again. */
    private static final Duration RECOVERY_PERIOD = Duration.ofSeconds(15);

    public final int maxEntries;
    public final int inCapsuleBytes;
    public final EvictableQueues evictable = new EvictableQueues();

    /** The queues that fit if no other budget has any. */
    final int capacity;

    private final List<Price> prices;
    private final PeerUse peers = new PeerUse();
    private final PeerUse transportPeers;
    private final Clock clock;
    private final int peerCapacity;
    private final int transportPeerCapacity;
    private Queues total = Queues.NONE;
    private int adminQueues;
    private int controllers;
    private boolean reportedShortGrant;

    /** How many queues the device had when it last ran out, and when that was. */
    private int queuesWhenFull = Integer.MAX_VALUE;

    private long fullNanos;

    /**
     * @param onDevice the price in the device's own objects
     * @param shared the prices in what other devices use too
     * @param transportPeers what peers have on all of the transport's devices
     */
    QueueBudget(
            Price onDevice,
            List<Price> shared,
            int maxEntries,
            int inCapsuleBytes,
            PeerUse transportPeers,
            Clock clock) {
        this.prices = Stream.concat(shared.stream(), Stream.of(onDevice)).toList();
        this.maxEntries = maxEntries;
        this.inCapsuleBytes = inCapsuleBytes;
        this.transportPeers = transportPeers;
        this.clock = clock;
        int sharedCapacity = shared.stream().mapToInt(Price::queuesAlone).min().orElseThrow();
        this.capacity = Math.min(sharedCapacity, onDevice.queuesAlone());
        this.transportPeerCapacity = sharedCapacity - sharedCapacity / 8;
        this.peerCapacity = capacity - capacity / 8;
    }

    /**
     * Takes room for a new connection, and evicts others if it must. An admin queue is promised along with the one I/O queue
     * that every controller is guaranteed. An I/O queue is checked only against the totals, because its controller is unknown
     * until its Connect.
     */
    public boolean tryOpen(InetAddress peer, boolean admin) {
        if (capacity < 2 || isAtQuota(peer, admin)) {
            return false;
        }
        while (admin && isFullyPromised() || isFullyOpen()) {
            if (!evictOne(admin && isFullyPromised())) {
                return false;
            }
        }
        adminQueues += admin ? 1 : 0;
        change(peer, admin ? 2 : 0, 1);
        return true;
    }

    public void close(InetAddress peer, boolean admin) {
        adminQueues -= admin ? 1 : 0;
        change(peer, admin ? -2 : 0, -1);
    }

    /**
     * Lowers the budget for a while to the queues that are open. Call it once a queue that the device could not create has
     * been closed. Other programs may have taken more of the device than was left for them.
     */
    public void onDeviceFull() {
        queuesWhenFull = Math.min(ceiling(), Math.max(2, total.open()));
        fullNanos = clock.nanoTime();
    }

    public boolean hasRoomFor(String hostNqn) {
        return quota(use -> use.promisedTo(hostNqn)) >= 2;
    }

    /** Charges a controller's first two queues to its host NQN. Call it once the host has authenticated, if it must. */
    public void addController(String hostNqn) {
        controllers++;
        charge(hostNqn, 2);
    }

    public void removeController(String hostNqn) {
        controllers--;
        charge(hostNqn, -2);
    }

    /**
     * Promises further I/O queues. What is left beyond the reserve is divided as if as many controllers were still to come
     * as there are, and at least four. So grants shrink gradually.
     */
    public int grant(InetAddress peer, String hostNqn, int wanted) {
        int quota = quota(use -> Math.max(use.of(peer).promised(), use.promisedTo(hostNqn)));
        int most = Math.min(capacity, ceiling());
        // The quota has a reserve too, for when all controllers come from one address.
        int spare = Math.min(room() - total.promised() - reserve(most), quota - reserve(most - most / 8));
        int granted = Math.clamp(spare / Math.max(controllers, 4), 0, wanted);
        change(peer, granted, 0);
        charge(hostNqn, granted);
        return granted;
    }

    /** Call it after a grant of fewer queues than were wanted. Only the first call returns the state and the remedy. */
    public Optional<String> reportShortGrant() {
        if (reportedShortGrant) {
            return Optional.empty();
        }
        reportedShortGrant = true;
        return Optional.of(
                charged() + " of " + room() + " queues are taken, and some are kept for hosts to come: " + remedy());
    }

    public void revoke(InetAddress peer, String hostNqn, int granted) {
        change(peer, -granted, 0);
        charge(hostNqn, -granted);
    }

    /** Promises room to an open I/O queue that was granted on another device, so that it takes no room that was granted here. */
    public boolean tryAdopt() {
        if (total.promised() >= room()) {
            return false;
        }
        change(new Queues(1, 0));
        return true;
    }

    public void releaseAdopted() {
        change(new Queues(-1, 0));
    }

    /** Says which limit this address has just met, and what to do. */
    public String shortage(InetAddress peer) {
        String seen = peerCapacity < capacity && isAtQuota(peer, true)
                ? "it has all " + peerCapacity + " queues that one address may have"
                : room() < 2 ? "there is no room for its queues" : "all " + room() + " queues are taken";
        return seen + ": " + remedy();
    }

    public String hostShortage() {
        return "it has all " + peerCapacity + " queues that one host may have: " + remedy();
    }

    /** The resource that limits the number of queues now. */
    Resource scarcest() {
        return Collections.min(prices, Comparator.comparingInt(price -> price.queuesNow(charged())))
                .resource();
    }

    boolean isIdle() {
        return charged() == 0;
    }

    /** How many of so many queues are kept for controllers that have yet to come. */
    private int reserve(int queues) {
        return Math.max(0, Math.clamp(queues - UNRESERVED_QUEUES, 0, RESERVED_QUEUES) - 2 * adminQueues);
    }

    private boolean isFullyPromised() {
        return total.promised() + 2 > room();
    }

    private boolean isFullyOpen() {
        return isIdle() ? room() == 0 : total.open() >= Math.max(room(), total.promised()) + OVERLAP;
    }

    private boolean isAtQuota(InetAddress peer, boolean admin) {
        return peers.of(peer).open() >= peerCapacity + OVERLAP
                || admin && quota(use -> use.of(peer).promised()) < 2;
    }

    /** How many more queues a peer may be promised, given what it has here and on the whole transport. */
    private int quota(ToIntFunction<PeerUse> promised) {
        return Math.min(
                peerCapacity - promised.applyAsInt(peers), transportPeerCapacity - promised.applyAsInt(transportPeers));
    }

    /** Queues on another device or transport are evicted only if they hold what is short here. */
    private boolean evictOne(boolean adminOnly) {
        long nowNanos = clock.nanoTime();
        return evictable.evictOldest(adminOnly, nowNanos)
                || !isLowered()
                        && List.copyOf(scarcest().users).stream()
                                .anyMatch(other -> other != this && other.evictable.evictOldest(false, nowNanos));
    }

    private String remedy() {
        return isLowered()
                ? "the device could create no more, and is tried again shortly. 'rdma resource' shows what other"
                        + " programs take of it"
                : scarcest().remedy;
    }

    private boolean isLowered() {
        return ceiling() == room() && ceiling() < capacity;
    }

    /** The capacity, less what other budgets have taken. */
    int room() {
        int room = Math.min(capacity, ceiling());
        for (Price price : prices) {
            room = Math.min(room, price.queuesNow(charged()));
        }
        return room;
    }

    private int ceiling() {
        int doublings = Math.clamp((clock.nanoTime() - fullNanos) / RECOVERY_PERIOD.toNanos(), 0, Integer.SIZE - 1);
        return (int) Math.min((long) queuesWhenFull << doublings, Integer.MAX_VALUE);
    }

    /** The queues that are granted or open. */
    int charged() {
        return Math.max(total.promised(), total.open());
    }

    private void change(InetAddress peer, int promised, int open) {
        Queues step = new Queues(promised, open);
        change(step);
        peers.change(peer, step);
        transportPeers.change(peer, step);
    }

    private void charge(String hostNqn, int promised) {
        peers.change(hostNqn, promised);
        transportPeers.change(hostNqn, promised);
    }

    private void change(Queues step) {
        int before = charged();
        total = total.plus(step);
        prices.forEach(price -> price.charge(this, before, charged()));
    }
}
