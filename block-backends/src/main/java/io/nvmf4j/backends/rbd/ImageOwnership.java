package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.rbd.PeerHeartbeats.Entry;
import io.nvmf4j.backends.rbd.PeerHeartbeats.Peer;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * Decides when this target takes an image's lock and when it gives it up. The {@link ImageMonitor}'s thread owns it,
 * and calls {@link #step} with each heartbeat.
 *
 * <p>Ceph's exclusive lock says who owns the image. Before a target takes it, every other target that may still be
 * using the image is fenced in two steps. First it is blocklisted, in an OSD map that this target has fetched. Then a
 * later read of the heartbeats must show it silent for longer than a lease. The lock is taken last, because that loads
 * the object map, which an earlier owner must no longer be able to change.
 */
final class ImageOwnership {
    private static final System.Logger LOG = System.getLogger(ImageOwnership.class.getPackageName());

    /** After this many peer timeouts, the owner removes the entry of a silent target that does not claim the image. */
    private static final int FORGET_AFTER = 6;

    private enum Role {
        STANDBY,
        /** This target holds the lock, but has not yet said so in a heartbeat. */
        ACQUIRING,
        OWNER,
        /** This target has stopped serving, and holds the lock until its last librbd call has ended. */
        RELEASING
    }

    /** What this target tells its peers in each heartbeat. */
    record Announcement(String hostsDigest, String description) {}

    /** Why no target serves the image, or empty. */
    String problem = "";

    private final Gateway gateway;
    private final RbdImage image;
    private final ImageIoLease lease;
    private final PeerHeartbeats heartbeats;
    private final Set<String> fenced = new HashSet<>();
    private Role role = Role.STANDBY;
    private List<Peer> peers = List.of();
    private Announcement announcement = new Announcement(PeerHeartbeats.NONE, "");
    private String successor = PeerHeartbeats.NONE;
    private boolean leaving;
    private long lastHeldNanos = System.nanoTime();

    ImageOwnership(RbdImage image, RbdImage.Id id, ImageIoLease lease) throws IOException {
        this.gateway = image.options.gateway();
        this.image = image;
        this.lease = lease;
        this.heartbeats = new PeerHeartbeats(image.rados, id, gateway);
    }

    List<String> peers() {
        return peers.stream()
                .filter(peer -> peer.alive() && !peer.is(Entry.LEAVING))
                .map(peer -> peer.entry().description())
                .toList();
    }

    /** Whether a handover is in progress, so that the next step should not wait for a whole heartbeat period. */
    boolean isChangingOwner() {
        return role == Role.ACQUIRING || role == Role.RELEASING || !successor.equals(PeerHeartbeats.NONE);
    }

    boolean hasLeft() {
        return leaving && role == Role.STANDBY && successor.equals(PeerHeartbeats.NONE);
    }

    /** Returns true if the next step should follow at once. After an exception, the librados client must be closed. */
    boolean step(Announcement latest, boolean mustLeave) throws IOException {
        announcement = latest;
        leaving = mustLeave;
        long startNanos = System.nanoTime();
        writeHeartbeat(role != Role.STANDBY);
        peers = heartbeats.read();
        String holder = image.lockHolder();
        if (role != Role.STANDBY && !holder.equals(heartbeats.self)) {
            throw new IOException("its lock was taken away");
        }
        lease.renew(startNanos + gateway.leaseNanos);
        if (!holder.isEmpty()) {
            lastHeldNanos = System.nanoTime();
        }
        return switch (role) {
            case STANDBY -> standBy(holder);
            case ACQUIRING -> beginServing();
            case OWNER -> own();
            case RELEASING -> release();
        };
    }

    private void writeHeartbeat(boolean claiming) throws IOException {
        String state = claiming ? Entry.CLAIMING : leaving ? Entry.LEAVING : Entry.READY;
        heartbeats.write(new Entry(
                state, gateway.owned.get(), successor, announcement.hostsDigest(), announcement.description()));
    }

    private boolean standBy(String holder) {
        boolean settled = !holder.isEmpty() || System.nanoTime() - lastHeldNanos > gateway.settleNanos;
        if (settled) {
            successor = PeerHeartbeats.NONE;
        }
        problem = "";
        try {
            return !leaving && (settled || !isReservedForSuccessor()) && tryTakeLock(holder);
        } catch (IOException e) {
            problem = String.valueOf(e.getMessage());
            return false;
        }
    }

    private boolean isReservedForSuccessor() {
        return !successor.equals(PeerHeartbeats.NONE)
                || peers.stream()
                        .map(peer -> peer.entry().successor())
                        .anyMatch(named -> !named.equals(PeerHeartbeats.NONE) && !named.equals(heartbeats.self));
    }

    private boolean tryTakeLock(String holder) throws IOException {
        boolean heldByTarget = peers.stream().anyMatch(peer -> peer.address().equals(holder));
        if (!holder.isEmpty() && !heldByTarget && !holder.equals(heartbeats.self) && isAlive(holder)) {
            // librbd would ask that client for the lock and get it, and that client's writes would then fail.
            problem = "its lock is held by " + Text.printable(holder)
                    + ", which is not an nvmf4j target: stop that client, or see 'rbd status' and 'rbd lock ls'";
            return false;
        }
        List<Peer> users = peers.stream()
                .filter(peer -> peer.is(Entry.CLAIMING) || peer.address().equals(holder))
                .toList();
        if (!users.stream().allMatch(this::isSilent)) {
            if (users.stream().anyMatch(peer -> peer.silentNanos() > gateway.settleNanos)) {
                problem = "its owner is silent, and is about to be replaced";
            }
            return false;
        }
        image.requireNoPersistentCache();
        if (fence(users)) {
            return true; // Read the heartbeats again: a peer may have renewed its lease just before it was fenced.
        }
        if (heldByTarget) {
            image.breakLock(holder);
            image.rados.blocklist(holder); // Breaking the lock has reset the entry's expiry to Ceph's default.
        }
        // Another client may have taken the lock meanwhile. If it is no target, librbd would ask it to hand over.
        if ((heldByTarget && !image.lockHolder().isEmpty()) || !image.tryLock()) {
            return false;
        }
        role = Role.ACQUIRING;
        return true;
    }

    private boolean isAlive(String holder) throws IOException {
        return holder.equals(RbdImage.UNKNOWN_HOLDER) || image.isWatchedBy(holder);
    }

    private boolean isSilent(Peer peer) {
        return peer.silentNanos() >= gateway.peerTimeoutNanos;
    }

    /** Blocklists the peers, and returns whether any of them was not fenced before. */
    private boolean fence(List<Peer> users) throws IOException {
        List<String> addresses = users.stream()
                .map(Peer::address)
                .filter(address -> !fenced.contains(address))
                .toList();
        for (String address : addresses) {
            image.rados.blocklist(address);
            image.rados.awaitLatestMap();
            fenced.add(address);
            log(Level.WARNING, "blocklisted its silent owner " + Text.printable(address));
        }
        return !addresses.isEmpty();
    }

    private boolean beginServing() throws IOException {
        List<Peer> earlier =
                peers.stream().filter(peer -> peer.is(Entry.CLAIMING)).toList();
        if (!earlier.stream().allMatch(peer -> fenced.contains(peer.address()) && isSilent(peer))) {
            role = Role.RELEASING; // Another target held the lock between our read of the heartbeats and our taking it.
            return true;
        }
        image.rados.awaitLatestMap(); // librbd may have blocklisted a dead client that was no target.
        for (Peer peer : earlier) {
            heartbeats.remove(peer.address());
        }
        fenced.clear();
        role = Role.OWNER;
        gateway.owned.incrementAndGet();
        lease.enable(image);
        log(Level.INFO, "this target owns it");
        return false;
    }

    /** Forgets dead peers, and starts a handover if this target is leaving or the load is uneven. */
    private boolean own() throws IOException {
        for (Peer peer : peers) {
            if (!peer.is(Entry.CLAIMING) && peer.silentNanos() > FORGET_AFTER * gateway.peerTimeoutNanos) {
                heartbeats.remove(peer.address());
            }
        }
        Optional<Peer> best = peers.stream()
                .filter(peer -> peer.alive() && peer.is(Entry.READY))
                .min(Comparator.comparing((Peer peer) -> !hasSameHosts(peer))
                        .thenComparingInt(peer -> peer.entry().owned()));
        Optional<Peer> equivalent = best.filter(this::hasSameHosts);
        if (!leaving
                && (equivalent.isEmpty()
                        || !gateway.shouldMoveOne(equivalent.get().entry().owned()))) {
            return false;
        }
        successor = best.map(Peer::address).orElse(PeerHeartbeats.NONE);
        log(Level.INFO, best.isEmpty() ? "giving it up" : "handing it to " + Text.printable(successor));
        stopServing();
        return true;
    }

    private boolean hasSameHosts(Peer peer) {
        return !announcement.hostsDigest().equals(PeerHeartbeats.NONE)
                && announcement.hostsDigest().equals(peer.entry().hostsDigest());
    }

    /** Returns whether this target was serving. */
    boolean stopServing() {
        if (role != Role.OWNER) {
            return false;
        }
        lease.disable();
        gateway.owned.decrementAndGet();
        role = Role.RELEASING;
        return true;
    }

    private boolean release() throws IOException {
        if (lease.isDrained()) {
            writeHeartbeat(false);
            image.unlock();
            role = Role.STANDBY;
        }
        return false;
    }

    /**
     * Releases the lock and removes this target's heartbeat entry, once no call is left. The entry goes last, because
     * peers would take a lock holder without an entry for a foreign client.
     */
    void withdraw() throws IOException {
        leaving = true;
        writeHeartbeat(false);
        if (image.lockHolder().equals(heartbeats.self)) {
            image.unlock();
        }
        heartbeats.leave();
    }

    private void log(Level level, String message) {
        LOG.log(level, image.options.displayName() + ": " + message);
    }
}
