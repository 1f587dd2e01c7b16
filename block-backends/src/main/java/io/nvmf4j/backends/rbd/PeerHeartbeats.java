package io.nvmf4j.backends.rbd;

import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The targets that have an image open, as one of them sees the others. The keeper's thread owns it.
 *
 * <p>Each rewrites an attribute of one object with every beat. An entry that stays the same is silence, so no two clocks are
 * ever compared.
 */
final class PeerHeartbeats {
    /** For an heir or an audience. */
    static final String NONE = "-";

    private static final String KEY_PREFIX = "target.";
    private static final Pattern FORM =
            Pattern.compile("1 \\d+ (claiming|ready|leaving) (\\d{1,9}) (\\S+) (\\S+)[^\\n]*\\n(.*)", Pattern.DOTALL);

    /**
     * @param stance claiming from before a target serves until its last call has ended, else ready or leaving
     * @param owned how many images its process owns
     * @param heir the address of the target that should take the lock which this one gives up
     */
    record Entry(String stance, int owned, String heir, String audience, String card) {
        static final String CLAIMING = "claiming";
        static final String READY = "ready";
        static final String LEAVING = "leaving";

        /** What cannot be read is taken as a claim, so that it is fenced before it is passed over. */
        static Entry parse(String text) {
            Matcher fields = FORM.matcher(text);
            return fields.matches()
                    ? new Entry(
                            fields.group(1),
                            Integer.parseInt(fields.group(2)),
                            fields.group(3),
                            fields.group(4),
                            fields.group(5))
                    : new Entry(CLAIMING, 0, NONE, NONE, "");
        }
    }

    /**
     * @param silentNanos for how long, at least, its entry has stayed the same while the cluster answered
     * @param alive whether it was seen to change lately
     */
    record Member(String address, String text, Entry entry, long silentNanos, boolean alive) {
        boolean is(String stance) {
            return entry.stance().equals(stance);
        }
    }

    final String self;

    private final RadosClient cluster;
    private final String object;
    private final Gateway gateway;
    private Map<String, Member> members = Map.of();
    private long readNanos = System.nanoTime();
    private long beats;

    PeerHeartbeats(RadosClient cluster, RbdImage.Id id, Gateway gateway) throws IOException {
        this.cluster = cluster;
        this.object = objectOf(id);
        this.gateway = gateway;
        this.self = cluster.address();
    }

    static String objectOf(RbdImage.Id id) {
        return "nvmf4j." + id.image();
    }

    void write(Entry own) throws IOException {
        String text = String.join(
                " ",
                "1",
                Long.toString(++beats),
                own.stance(),
                Integer.toString(own.owned()),
                own.heir(),
                own.audience());
        cluster.setAttribute(object, KEY_PREFIX + self, text + "\n" + own.card());
    }

    /**
     * What delayed this look probably delayed the others' beats too. So a slow look counts as little silence, and after an
     * outage all start afresh.
     */
    List<Member> read() throws IOException {
        Map<String, String> attributes = cluster.attributes(object);
        long nowNanos = System.nanoTime();
        long gapNanos = nowNanos - readNanos;
        readNanos = nowNanos;
        Map<String, Member> next = new TreeMap<>();
        attributes.forEach((key, text) -> {
            if (key.startsWith(KEY_PREFIX) && !key.equals(KEY_PREFIX + self)) {
                String address = key.substring(KEY_PREFIX.length());
                next.put(address, follow(address, text, gapNanos));
            }
        });
        members = next;
        return List.copyOf(next.values());
    }

    private Member follow(String address, String text, long gapNanos) {
        Member old = members.get(address);
        if (old == null || !old.text().equals(text)) {
            return new Member(address, text, Entry.parse(text), 0, old != null);
        }
        long silentNanos =
                gapNanos > gateway.leaseNanos ? 0 : old.silentNanos() + Math.min(gapNanos, 2 * gateway.beatNanos);
        return new Member(address, text, old.entry(), silentNanos, old.alive() && silentNanos < gateway.settleNanos);
    }

    /** The last to leave removes the object, since removing the image would not. */
    void leave() throws IOException {
        remove(self);
        cluster.removeIfBare(object);
    }

    void remove(String address) throws IOException {
        cluster.removeAttribute(object, KEY_PREFIX + address);
    }
}
