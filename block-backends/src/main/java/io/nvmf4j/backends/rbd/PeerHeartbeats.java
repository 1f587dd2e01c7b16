package io.nvmf4j.backends.rbd;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The heartbeats of the targets that have an image open. The {@link ImageMonitor}'s thread owns this.
 *
 * <p>A heartbeat rewrites the target's entry, which is an extended attribute of one RADOS object; docs/ceph.md gives
 * the format. A peer is silent while its entry stays the same, so the clocks of two machines are never compared.
 */
final class PeerHeartbeats {
    /** Stands for no successor, or no digest of hosts. */
    static final String NONE = "-";

    private static final String KEY_PREFIX = "target.";
    private static final Pattern FORM =
            Pattern.compile("1 \\d+ (claiming|ready|leaving) (\\d{1,9}) (\\S+) (\\S+)[^\\n]*\\n(.*)", Pattern.DOTALL);

    /**
     * @param state "claiming" from before a target serves until its last call has ended, else "ready" or "leaving"
     * @param owned how many images the target's process owns
     * @param successor the address of the target that should take the lock which this one gives up
     */
    record Entry(String state, int owned, String successor, String hostsDigest, String description) {
        static final String CLAIMING = "claiming";
        static final String READY = "ready";
        static final String LEAVING = "leaving";

        /** An unreadable entry counts as claiming, so that its target is fenced before another takes the image. */
        static Entry parse(String text) {
            Matcher fields = FORM.matcher(text);
            if (!fields.matches()) {
                return new Entry(CLAIMING, 0, NONE, NONE, "");
            }
            int owned = Integer.parseInt(fields.group(2));
            return new Entry(fields.group(1), owned, fields.group(3), fields.group(4), fields.group(5));
        }
    }

    /**
     * @param silentNanos a lower bound on how long its entry has stayed the same while the cluster answered
     * @param alive whether its entry was seen to change recently
     */
    record Peer(String address, String text, Entry entry, long silentNanos, boolean alive) {
        boolean is(String state) {
            return entry.state().equals(state);
        }
    }

    final String self;

    private final RadosClient rados;
    private final String object;
    private final Gateway gateway;
    private Map<String, Peer> peers = Map.of();
    private long readNanos = System.nanoTime();
    private long sequence;

    PeerHeartbeats(RadosClient rados, RbdImage.Id id, Gateway gateway) throws IOException {
        this.rados = rados;
        this.object = objectOf(id);
        this.gateway = gateway;
        this.self = rados.address();
    }

    static String objectOf(RbdImage.Id id) {
        return "nvmf4j." + id.image();
    }

    void write(Entry own) throws IOException {
        sequence++;
        String text = "1 " + sequence + " " + own.state() + " " + own.owned() + " " + own.successor() + " "
                + own.hostsDigest();
        rados.setAttribute(object, KEY_PREFIX + self, text + "\n" + own.description());
    }

    /**
     * Reads the peers' entries. Whatever delayed this read probably delayed their heartbeats too. So a late read adds
     * at most two heartbeat periods of silence, and after an outage every peer starts again from zero.
     */
    List<Peer> read() throws IOException {
        Map<String, String> attributes = rados.attributes(object);
        long nowNanos = System.nanoTime();
        long gapNanos = nowNanos - readNanos;
        readNanos = nowNanos;
        Map<String, Peer> next = new TreeMap<>();
        attributes.forEach((key, text) -> {
            if (key.startsWith(KEY_PREFIX) && !key.equals(KEY_PREFIX + self)) {
                String address = key.substring(KEY_PREFIX.length());
                next.put(address, updatePeer(address, text, gapNanos));
            }
        });
        peers = next;
        return List.copyOf(next.values());
    }

    private Peer updatePeer(String address, String text, long gapNanos) {
        Peer old = peers.get(address);
        if (old == null || !old.text().equals(text)) {
            return new Peer(address, text, Entry.parse(text), 0, old != null);
        }
        long silentNanos =
                gapNanos > gateway.leaseNanos ? 0 : old.silentNanos() + Math.min(gapNanos, 2 * gateway.heartbeatNanos);
        return new Peer(address, text, old.entry(), silentNanos, old.alive() && silentNanos < gateway.settleNanos);
    }

    /** The last target to leave removes the object, since removing the image would not. */
    void leave() throws IOException {
        remove(self);
        rados.removeIfNoAttributes(object);
    }

    void remove(String address) throws IOException {
        rados.removeAttribute(object, KEY_PREFIX + address);
    }
}
