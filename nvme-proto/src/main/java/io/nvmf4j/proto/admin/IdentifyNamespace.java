package io.nvmf4j.proto.admin;

import io.nvmf4j.proto.Field;
import java.lang.foreign.MemorySegment;

/** The Identify Namespace data structure (CNS 00h; NVM Command Set, "Identify Command"). */
public final class IdentifyNamespace {
    public static final Field NSZE = new Field(0, 8);
    public static final Field NCAP = new Field(8, 8);
    public static final Field NUSE = new Field(16, 8);
    public static final Field NSFEAT = new Field(24, 1);
    public static final Field NLBAF = new Field(25, 1);
    public static final Field FLBAS = new Field(26, 1);
    public static final Field DPS = new Field(29, 1);
    public static final Field NMIC = new Field(30, 1);
    public static final Field RESCAP = new Field(31, 1);
    public static final Field DLFEAT = new Field(33, 1);
    public static final Field NACWU = new Field(38, 2);
    public static final Field NVMCAP = new Field(48, 16);
    public static final Field MSSRL = new Field(74, 2);
    public static final Field MCL = new Field(76, 4);
    public static final Field MSRC = new Field(80, 1);
    public static final Field ANAGRPID = new Field(92, 4);
    public static final Field NSATTR = new Field(99, 1);
    public static final Field NGUID = new Field(104, 16);
    public static final Field EUI64 = new Field(120, 8);

    public static final int NSFEAT_OWN_ATOMIC_UNITS = 1 << 1;
    public static final int NMIC_SHARED = 1;
    public static final int RESCAP_PERSISTENCE = 1;
    public static final int RESCAP_ALL_TYPES = 0x7E;
    public static final int RESCAP_KEYS_AS_IN_1_3 = 1 << 7;
    public static final int NSATTR_READ_ONLY = 1;

    private static final int FORMATS_OFFSET = 128;

    private IdentifyNamespace() {}

    /** The block size of the format in use, or 0 if it is not a possible one. */
    public static int blockSize(MemorySegment page) {
        int exponent = new Field(formatOffset(page) + 2, 1).getInt(page);
        return exponent < 9 || exponent > 30 ? 0 : 1 << exponent;
    }

    /** The metadata that each block of the format in use carries. */
    public static int metadataBytes(MemorySegment page) {
        return new Field(formatOffset(page), 2).getInt(page);
    }

    /** Describes a single format without metadata. */
    public static void setBlockSize(MemorySegment page, int blockSize) {
        new Field(FORMATS_OFFSET + 2, 1).set(page, Integer.numberOfTrailingZeros(blockSize));
    }

    private static int formatOffset(MemorySegment page) {
        int selector = FLBAS.getInt(page);
        return FORMATS_OFFSET + 4 * (selector & 0xF | selector >>> 1 & 0x30);
    }
}
