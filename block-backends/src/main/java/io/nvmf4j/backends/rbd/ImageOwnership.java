package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.rbd.PeerHeartbeats.Entry;
import io.nvmf4j.backends.rbd.PeerHeartbeats.Member;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * Decides, a step with each beat, when one client takes an image's lock and when it gives it up. The keeper's thread owns it.
 *
 * <p>Ceph's lock says who owns the image. Before a target takes it, every other that may still be using the image must be on
 * the blocklist, in a map that this one has, and have been silent for longer than a lease in a roster read after that. The
 * order matters: taking the lock loads the object map, which an earlier owner must no longer be able to change.
 */
final class ImageOwnership {
    private static final System.Logger LOG = System.getLogger(ImageOwnership.class.getPackageName());

    /** How many bounds on silence pass before the owner forgets a target that claims nothing. */
    private static final int FORGET_AFTER = 6;

    private enum Role {
        STANDBY,
        /** It holds the lock, and has yet to say so in the roster. */
        CLAIMANT,
        OWNER,
        /** It holds the lock until its last call has ended. */
        YIELDING
    }

    /** What the target wants the others to know. */
    record Notice(String audience, String card) {}

    private final RbdOptions options;
    private final Gateway gateway;
    private final RbdImage image;
    private final ImageIoLease traffic;
    private final PeerHeartbeats roster;
    private final Set<String> fenced = new HashSet<>();
    private Role role = Role.STANDBY;
    private List<Member> members = List.of();
    private Notice notice = new Notice(PeerHeartbeats.NONE, "");
    private String heir = PeerHeartbeats.NONE;
    private String problem = "";
    private boolean leaving;
    private long heldNanos = System.nanoTime();

    ImageOwnership(RbdOptions options, RbdImage image, RbdImage.Id id, ImageIoLease traffic) throws IOException {
        this.options = options;
        this.gateway = options.gateway();
        this.image = image;
        this.traffic = traffic;
        this.roster = new PeerHeartbeats(image.cluster, id, gateway);
    }

    /** Why no target serves the image, or empty. */
    String problem() {
        return problem;
    }

    List<String> peers() {
        return members.stream()
                .filter(member -> member.alive() && !member.is(Entry.LEAVING))
                .map(member -> member.entry().card())
                .toList();
    }

    /** Whether it is on its way into or out of ownership, and should not wait a whole beat. */
    boolean isInTransit() {
        return role == Role.CLAIMANT || role == Role.YIELDING || !heir.equals(PeerHeartbeats.NONE);
    }

    boolean hasLeft() {
        return leaving && role == Role.STANDBY && heir.equals(PeerHeartbeats.NONE);
    }

    /** Returns true if the next step should follow at once. After a failure the client must be given up. */
    boolean step(Notice latest, boolean mustLeave) throws IOException {
        notice = latest;
        leaving = mustLeave;
        long begunNanos = System.nanoTime();
        sign(role != Role.STANDBY);
        members = roster.read();
        String holder = image.lockHolder();
        if (role != Role.STANDBY && !holder.equals(roster.self)) {
            throw new IOException("its lock was taken away");
        }
        traffic.renew(begunNanos + gateway.leaseNanos);
        if (!holder.isEmpty()) {
            heldNanos = System.nanoTime();
        }
        return switch (role) {
            case STANDBY -> standBy(holder);
            case CLAIMANT -> beginServing();
            case OWNER -> own();
            case YIELDING -> release();
        };
    }

    private void sign(boolean claiming) throws IOException {
        String stance = claiming ? Entry.CLAIMING : leaving ? Entry.LEAVING : Entry.READY;
        roster.write(new Entry(stance, gateway.owned.get(), heir, notice.audience(), notice.card()));
    }

    private boolean standBy(String holder) {
        boolean settled = !holder.isEmpty() || System.nanoTime() - heldNanos > gateway.settleNanos;
        if (settled) {
            heir = PeerHeartbeats.NONE;
        }
        problem = "";
        try {
            return !leaving && (settled || !isMeantForAnother()) && tryTaking(holder);
        } catch (IOException e) {
            problem = String.valueOf(e.getMessage());
            return false;
        }
    }

    private boolean isMeantForAnother() {
        return !heir.equals(PeerHeartbeats.NONE)
                || members.stream()
                        .map(member -> member.entry().heir())
                        .anyMatch(named -> !named.equals(PeerHeartbeats.NONE) && !named.equals(roster.self));
    }

    private boolean tryTaking(String holder) throws IOException {
        boolean heldByTarget =
                members.stream().anyMatch(member -> member.address().equals(holder));
        if (!holder.isEmpty() && !heldByTarget && !holder.equals(roster.self) && isAlive(holder)) {
            // librbd would ask it for the lock, get it, and so fail that client's writes.
            problem = "its lock is held by " + Text.printable(holder)
                    + ", which is not an nvmf4j target: stop that client, or see 'rbd status' and 'rbd lock ls'";
            return false;
        }
        List<Member> users = members.stream()
                .filter(member -> member.is(Entry.CLAIMING) || member.address().equals(holder))
                .toList();
        if (!users.stream().allMatch(this::isSilent)) {
            if (users.stream().anyMatch(member -> member.silentNanos() > gateway.settleNanos)) {
                problem = "its owner is silent, and is about to be replaced";
            }
            return false;
        }
        image.requireNoPersistentCache();
        if (fence(users)) {
            return true; // One of them may have renewed its lease just before.
        }
        if (heldByTarget) {
            image.breakLock(holder);
            image.cluster.blocklist(holder); // Breaking has cut its time there to Ceph's default.
        }
        // Another target may have been faster, and even a stranger, whom librbd would ask for the lock.
        if ((heldByTarget && !image.lockHolder().isEmpty()) || !image.tryLock()) {
            return false;
        }
        role = Role.CLAIMANT;
        return true;
    }

    private boolean isAlive(String holder) throws IOException {
        return holder.equals(RbdImage.UNKNOWN_HOLDER) || image.isWatchedBy(holder);
    }

    private boolean isSilent(Member member) {
        return member.silentNanos() >= gateway.silenceNanos;
    }

    /** Returns whether any was not fenced yet. */
    private boolean fence(List<Member> users) throws IOException {
        List<String> addresses = users.stream()
                .map(Member::address)
                .filter(address -> !fenced.contains(address))
                .toList();
        for (String address : addresses) {
            image.cluster.blocklist(address);
            image.cluster.awaitLatestMap();
            fenced.add(address);
            log(Level.WARNING, "blocklisted its silent owner " + Text.printable(address));
        }
        return !addresses.isEmpty();
    }

    private boolean beginServing() throws IOException {
        List<Member> earlier =
                members.stream().filter(member -> member.is(Entry.CLAIMING)).toList();
        if (!earlier.stream().allMatch(member -> fenced.contains(member.address()) && isSilent(member))) {
            role = Role.YIELDING; // Another had the lock between this one's look and its taking.
            return true;
        }
        image.cluster.awaitLatestMap(); // librbd may have blocklisted a dead client that was no target.
        for (Member member : earlier) {
            roster.remove(member.address());
        }
        fenced.clear();
        role = Role.OWNER;
        gateway.owned.incrementAndGet();
        traffic.open(image);
        log(Level.INFO, "this target owns it");
        return false;
    }

    private boolean own() throws IOException {
        for (Member member : members) {
            if (!member.is(Entry.CLAIMING) && member.silentNanos() > FORGET_AFTER * gateway.silenceNanos) {
                roster.remove(member.address());
            }
        }
        Optional<Member> best = members.stream()
                .filter(member -> member.alive() && member.is(Entry.READY))
                .min(Comparator.comparing((Member member) -> !hasSameHosts(member))
                        .thenComparingInt(member -> member.entry().owned()));
        if (!leaving
                && !(best.isPresent()
                        && hasSameHosts(best.get())
                        && gateway.shouldMoveOne(best.get().entry().owned()))) {
            return false;
        }
        heir = best.map(Member::address).orElse(PeerHeartbeats.NONE);
        log(Level.INFO, best.isEmpty() ? "giving it up" : "handing it to " + Text.printable(heir));
        stopServing();
        return true;
    }

    private boolean hasSameHosts(Member member) {
        return !notice.audience().equals(PeerHeartbeats.NONE)
                && notice.audience().equals(member.entry().audience());
    }

    /** Returns whether it was serving. */
    boolean stopServing() {
        if (role != Role.OWNER) {
            return false;
        }
        traffic.shut();
        gateway.owned.decrementAndGet();
        role = Role.YIELDING;
        return true;
    }

    private boolean release() throws IOException {
        if (traffic.isDrained()) {
            sign(false);
            image.unlock();
            role = Role.STANDBY;
        }
        return false;
    }

    /** Leaves the roster, once no call is left. A holder without an entry would pass for a stranger, so that goes last. */
    void withdraw() throws IOException {
        leaving = true;
        sign(false);
        if (image.lockHolder().equals(roster.self)) {
            image.unlock();
        }
        roster.leave();
    }

    private void log(Level level, String news) {
        LOG.log(level, options.subject() + ": " + news);
    }
}
