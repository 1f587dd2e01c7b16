package io.nvmf4j.proto;

/** SGL identifiers: byte 15 of a descriptor (Base 2.2 section 4.3.2). */
public final class Sgl {
    /** The data follows the command in its capsule. */
    public static final int IN_CAPSULE = 0x01;

    /** An RDMA address, length and key. With length 0, a command without data. */
    public static final int KEYED = 0x40;

    /** As {@link #KEYED}, and the target may invalidate the key with its response. */
    public static final int KEYED_INVALIDATE = 0x4F;

    /** NVMe/TCP moves the data in PDUs of its own. With length 0, a command without data. */
    public static final int TRANSPORT = 0x5A;

    /** The most that a keyed descriptor can describe. */
    public static final int MAX_KEYED_BYTES = 0xFF_FFFF;

    private Sgl() {}

    public static boolean isKeyed(int type) {
        return type == KEYED || type == KEYED_INVALIDATE;
    }
}
