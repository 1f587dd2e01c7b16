package io.nvmf4j.proto.nvm;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Field;
import io.nvmf4j.proto.Opcode;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.UUID;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/** Reservation Report and its extended data structure, which has 128-bit host identifiers (Base 2.2 section 7.8). */
public record ReservationStatus(int generation, int type, boolean persistent, List<Entry> entries) {
    public static final int HEADER_BYTES = 64;
    public static final int ENTRY_BYTES = 64;

    /** The controller id of a registrant that is not connected. */
    public static final int NO_CONTROLLER = 0xFFFF;

    private static final Field GEN = new Field(0, 4);
    private static final Field RTYPE = new Field(4, 1);
    private static final Field REGCTL = new Field(5, 2);
    private static final Field PTPLS = new Field(9, 1);
    private static final Field CNTLID = new Field(0, 2);
    private static final Field RCSTS = new Field(2, 1);
    private static final Field RKEY = new Field(8, 8);
    private static final Field HOSTID = new Field(16, 16);
    private static final int EXTENDED = 1;

    /** One registrant. */
    public record Entry(int controllerId, boolean holds, long key, UUID hostId) {}

    public static ReservationStatus of(ReservationState state, ToIntFunction<UUID> controllerIds) {
        List<Entry> entries = state.keys().entrySet().stream()
                .map(host -> new Entry(
                        controllerIds.applyAsInt(host.getKey()),
                        state.isHolder(host.getKey()),
                        host.getValue(),
                        host.getKey()))
                .toList();
        return new ReservationStatus(state.generation(), state.type(), state.persistent(), entries);
    }

    public static Command command(Command command, int nsid, int lengthBytes) {
        return command.reset(Opcode.RESERVATION_REPORT, nsid).dwords10And11(lengthBytes / 4 - 1, EXTENDED);
    }

    /** NUMD. */
    public static long lengthBytes(Command report) {
        return (Integer.toUnsignedLong(report.dword10()) + 1) * 4;
    }

    /** EDS. */
    public static boolean isExtended(Command report) {
        return (report.dword11() & EXTENDED) != 0;
    }

    /** The size of the whole report that begins with this header. */
    public static int sizeBytes(MemorySegment header) {
        return HEADER_BYTES + REGCTL.getInt(header) * ENTRY_BYTES;
    }

    /** The report must be whole. */
    public static ReservationStatus readFrom(MemorySegment report) {
        List<Entry> entries = IntStream.range(0, REGCTL.getInt(report))
                .mapToObj(i -> entry(report, i))
                .map(entry ->
                        new Entry(CNTLID.getInt(entry), RCSTS.has(entry, 1), RKEY.get(entry), HOSTID.getUuid(entry)))
                .toList();
        return new ReservationStatus(GEN.getInt(report), RTYPE.getInt(report), PTPLS.has(report, 1), entries);
    }

    public MemorySegment encode() {
        MemorySegment report = MemorySegment.ofArray(new byte[HEADER_BYTES + entries.size() * ENTRY_BYTES]);
        GEN.set(report, generation);
        RTYPE.set(report, type);
        REGCTL.set(report, entries.size());
        PTPLS.set(report, persistent ? 1 : 0);
        for (int i = 0; i < entries.size(); i++) {
            MemorySegment entry = entry(report, i);
            CNTLID.set(entry, entries.get(i).controllerId());
            RCSTS.set(entry, entries.get(i).holds() ? 1 : 0);
            RKEY.set(entry, entries.get(i).key());
            HOSTID.setUuid(entry, entries.get(i).hostId());
        }
        return report;
    }

    private static MemorySegment entry(MemorySegment report, int index) {
        return report.asSlice(HEADER_BYTES + (long) index * ENTRY_BYTES, ENTRY_BYTES);
    }
}
