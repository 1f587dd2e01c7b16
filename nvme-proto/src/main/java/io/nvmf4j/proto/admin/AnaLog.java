package io.nvmf4j.proto.admin;

import io.nvmf4j.proto.Field;
import io.nvmf4j.proto.Wire;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** The Asymmetric Namespace Access log page (LID 0Ch, Base 2.2 section 5.1.12). */
public record AnaLog(long changeCount, List<Group> groups) {
    /** The log parameter (RGO) that leaves the namespace ids out. */
    public static final int GROUPS_ONLY = 1;

    public static final int OPTIMIZED = 1;
    public static final int NON_OPTIMIZED = 2;
    public static final int INACCESSIBLE = 3;
    public static final int PERSISTENT_LOSS = 4;
    public static final int CHANGING = 0xF;

    public static final int HEADER_BYTES = 16;
    public static final Field GROUP_COUNT = new Field(8, 2);

    /** A group's descriptor, without the namespace ids that follow it. */
    public static final int GROUP_BYTES = 32;

    public static final Field GROUP_ID = new Field(0, 4);
    public static final Field NSID_COUNT = new Field(4, 4);

    private static final Field CHANGE_COUNT = new Field(0, 8);
    private static final Field GROUP_CHANGE_COUNT = new Field(8, 8);
    private static final Field STATE = new Field(16, 1);

    /** An ANA group: namespaces that share a state. The NSIDs are in ascending order. */
    public record Group(int id, int state, List<Integer> nsids) {}

    public static long sizeBytes(long groupCount, long namespaceCount) {
        return HEADER_BYTES + groupCount * GROUP_BYTES + namespaceCount * Integer.BYTES;
    }

    public static int stateOf(MemorySegment descriptor) {
        return STATE.getInt(descriptor) & 0xF;
    }

    /** Reads as many of the announced groups and ids as the page holds. */
    public static AnaLog readFrom(MemorySegment page) {
        List<Group> groups = new ArrayList<>();
        long at = HEADER_BYTES;
        while (groups.size() < GROUP_COUNT.get(page) && at + GROUP_BYTES <= page.byteSize()) {
            MemorySegment group = page.asSlice(at, GROUP_BYTES);
            List<Integer> nsids = new ArrayList<>();
            for (at += GROUP_BYTES; nsids.size() < NSID_COUNT.get(group) && at + 4 <= page.byteSize(); at += 4) {
                nsids.add(page.get(Wire.LE32, at));
            }
            groups.add(new Group(GROUP_ID.getInt(group), stateOf(group), List.copyOf(nsids)));
        }
        return new AnaLog(CHANGE_COUNT.get(page), List.copyOf(groups));
    }

    public MemorySegment encode() {
        int namespaceCount =
                groups.stream().mapToInt(group -> group.nsids().size()).sum();
        MemorySegment page = MemorySegment.ofArray(new byte[(int) sizeBytes(groups.size(), namespaceCount)]);
        CHANGE_COUNT.set(page, changeCount);
        GROUP_COUNT.set(page, groups.size());
        long at = HEADER_BYTES;
        for (Group group : groups) {
            MemorySegment header = page.asSlice(at, GROUP_BYTES);
            GROUP_ID.set(header, group.id());
            NSID_COUNT.set(header, group.nsids().size());
            GROUP_CHANGE_COUNT.set(header, changeCount);
            STATE.set(header, group.state());
            at += GROUP_BYTES;
            for (int nsid : group.nsids()) {
                page.set(Wire.LE32, at, nsid);
                at += Integer.BYTES;
            }
        }
        return page;
    }
}
