package io.nvmf4j.proto.fabrics;

import io.nvmf4j.proto.Field;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** The Discovery log page (LID 70h, Base 2.2 section 5.1.12). */
public record DiscoveryLog(long generation, List<Entry> entries) {
    public static final int HEADER_BYTES = 1024;
    public static final int ENTRY_BYTES = 1024;
    public static final Field GENCTR = new Field(0, 8);
    public static final Field NUMREC = new Field(8, 8);

    /** Reads as many of the announced entries as the page holds. */
    public static DiscoveryLog readFrom(MemorySegment page) {
        long announced = NUMREC.get(page);
        List<Entry> entries = new ArrayList<>();
        for (long at = HEADER_BYTES;
                at + ENTRY_BYTES <= page.byteSize() && Long.compareUnsigned(entries.size(), announced) < 0;
                at += ENTRY_BYTES) {
            entries.add(Entry.readFrom(page.asSlice(at, ENTRY_BYTES)));
        }
        return new DiscoveryLog(GENCTR.get(page), List.copyOf(entries));
    }

    public MemorySegment encode() {
        MemorySegment page = MemorySegment.ofArray(new byte[HEADER_BYTES + entries.size() * ENTRY_BYTES]);
        GENCTR.set(page, generation);
        NUMREC.set(page, entries.size());
        for (int i = 0; i < entries.size(); i++) {
            entries.get(i).writeTo(page.asSlice(HEADER_BYTES + (long) i * ENTRY_BYTES, ENTRY_BYTES));
        }
        return page;
    }

    /** A port of a subsystem. The codes are numbers, since a log may list transports that nvmf4j lacks. */
    public record Entry(
            int transportCode, int addressFamily, int subtype, int portId, String address, String service, String nqn) {
        public static final int IPV4 = 1;
        public static final int IPV6 = 2;
        public static final int REFERRAL = 1;
        public static final int NVM_SUBSYSTEM = 2;
        public static final int THIS_DISCOVERY_SERVICE = 3;

        private static final Field TRTYPE = new Field(0, 1);
        private static final Field ADRFAM = new Field(1, 1);
        private static final Field SUBTYPE = new Field(2, 1);
        private static final Field TREQ = new Field(3, 1);
        private static final Field PORTID = new Field(4, 2);
        private static final Field CNTLID = new Field(6, 2);
        private static final Field ASQSZ = new Field(8, 2);
        private static final Field TRSVCID = new Field(32, 32);
        private static final Field SUBNQN = new Field(256, 256);
        private static final Field TRADDR = new Field(512, 256);
        private static final Field RDMA_QPTYPE_PRTYPE_CMS = new Field(768, 3);
        private static final int FLOW_CONTROL_OPTIONAL = 1 << 2;

        /** Reliable connected, on any provider, set up through the RDMA connection manager. */
        private static final int CONNECTED_ANY_PROVIDER_CM = 0x01_01_01;

        static Entry readFrom(MemorySegment entry) {
            return new Entry(
                    TRTYPE.getInt(entry),
                    ADRFAM.getInt(entry),
                    SUBTYPE.getInt(entry),
                    PORTID.getInt(entry),
                    TRADDR.getText(entry),
                    TRSVCID.getText(entry),
                    SUBNQN.getText(entry));
        }

        void writeTo(MemorySegment entry) {
            TRTYPE.set(entry, transportCode);
            ADRFAM.set(entry, addressFamily);
            SUBTYPE.set(entry, subtype);
            TREQ.set(entry, FLOW_CONTROL_OPTIONAL);
            PORTID.set(entry, portId);
            CNTLID.set(entry, ConnectData.ANY_CONTROLLER);
            ASQSZ.set(entry, Fabrics.ADMIN_QUEUE_ENTRIES);
            TRSVCID.setText(entry, service);
            SUBNQN.setText(entry, nqn);
            TRADDR.setText(entry, address);
            if (transportCode == TransportType.RDMA.code()) {
                RDMA_QPTYPE_PRTYPE_CMS.set(entry, CONNECTED_ANY_PROVIDER_CM);
            }
        }
    }
}
