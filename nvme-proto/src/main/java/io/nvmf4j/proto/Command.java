package io.nvmf4j.proto;

import static io.nvmf4j.proto.Wire.LE64;

import java.lang.foreign.MemorySegment;
import java.util.Locale;

/**
 * A submission queue entry (Base 2.2 section 4.1). The thread that owns a queue reuses one object for many commands.
 * The entry is copied into fields, so a peer cannot change it after it has been checked.
 */
public final class Command {
    public static final int BYTES = 64;
    public static final int ALL_NAMESPACES = 0xFFFF_FFFF;
    public static final int FUSE_FIRST = 1;
    public static final int FUSE_SECOND = 2;

    /** PSDT 01b: the data pointer is an SGL, as it must be on a fabric. */
    private static final long USES_SGL = 0x40L << 8;

    private long header;
    private long dwords2And3;
    private long metadata;
    private long sglAddress;
    private long sglRest;
    private long dwords10And11;
    private long dwords12And13;
    private long dwords14And15;

    /** Clears the entry and starts a new command in it. */
    public Command reset(int opcode, int nsid) {
        header = opcode | USES_SGL | (long) nsid << 32;
        dwords2And3 = metadata = sglAddress = sglRest = dwords10And11 = dwords12And13 = dwords14And15 = 0;
        return this;
    }

    public Command readFrom(MemorySegment source, long offsetBytes) {
        header = source.get(LE64, offsetBytes);
        dwords2And3 = source.get(LE64, offsetBytes + 8);
        metadata = source.get(LE64, offsetBytes + 16);
        sglAddress = source.get(LE64, offsetBytes + 24);
        sglRest = source.get(LE64, offsetBytes + 32);
        dwords10And11 = source.get(LE64, offsetBytes + 40);
        dwords12And13 = source.get(LE64, offsetBytes + 48);
        dwords14And15 = source.get(LE64, offsetBytes + 56);
        return this;
    }

    public void writeTo(MemorySegment target, long offsetBytes) {
        target.set(LE64, offsetBytes, header);
        target.set(LE64, offsetBytes + 8, dwords2And3);
        target.set(LE64, offsetBytes + 16, metadata);
        target.set(LE64, offsetBytes + 24, sglAddress);
        target.set(LE64, offsetBytes + 32, sglRest);
        target.set(LE64, offsetBytes + 40, dwords10And11);
        target.set(LE64, offsetBytes + 48, dwords12And13);
        target.set(LE64, offsetBytes + 56, dwords14And15);
    }

    public void copyFrom(Command other) {
        header = other.header;
        dwords2And3 = other.dwords2And3;
        metadata = other.metadata;
        sglAddress = other.sglAddress;
        sglRest = other.sglRest;
        dwords10And11 = other.dwords10And11;
        dwords12And13 = other.dwords12And13;
        dwords14And15 = other.dwords14And15;
    }

    public int opcode() {
        return (int) header & 0xFF;
    }

    /** FUSE: 0 for an ordinary command, 1 and 2 for the halves of a fused pair. */
    public int fuse() {
        return (int) header >>> 8 & 0x3;
    }

    public Command fuse(int half) {
        header = header & ~0x300L | (half & 0x3L) << 8;
        return this;
    }

    public boolean usesSgl() {
        return (header & 0xC000) == USES_SGL;
    }

    /** CID. */
    public int id() {
        return (int) header >>> 16;
    }

    public Command id(int id) {
        header = (header & ~0xFFFF_0000L) | (id & 0xFFFFL) << 16;
        return this;
    }

    public int nsid() {
        return (int) (header >>> 32);
    }

    public boolean isFabrics() {
        return opcode() == Opcode.FABRICS;
    }

    /** FCTYPE, which a Fabrics command holds where others have their NSID. */
    public int fabricsType() {
        return nsid() & 0xFF;
    }

    /** Whether the command's data, if it has any, goes from the host to the controller. */
    public boolean sendsData() {
        return ((isFabrics() ? fabricsType() : opcode()) & 1) != 0;
    }

    /** The SGL identifier: one of the constants in {@link Sgl}, or whatever else a peer sent. */
    public int sglType() {
        return (int) (sglRest >>> 56);
    }

    /** The remote address of a keyed descriptor, or the offset of in-capsule data. */
    public long sglAddress() {
        return sglAddress;
    }

    /** The descriptor's length, which has three bytes when it is keyed and four otherwise. */
    public long sglLengthBytes() {
        return sglRest & (Sgl.isKeyed(sglType()) ? 0xFF_FFFFL : 0xFFFF_FFFFL);
    }

    public int sglKey() {
        return (int) (sglRest >>> 24);
    }

    public Command keyedSgl(long address, int lengthBytes, int key) {
        sglAddress = address;
        sglRest = lengthBytes & 0xFF_FFFFL | Integer.toUnsignedLong(key) << 24 | (long) Sgl.KEYED << 56;
        return this;
    }

    /** Sets an {@link Sgl#IN_CAPSULE} or {@link Sgl#TRANSPORT} descriptor. */
    public Command sgl(int type, int lengthBytes) {
        sglAddress = 0;
        sglRest = Integer.toUnsignedLong(lengthBytes) | (long) type << 56;
        return this;
    }

    public long dwords10And11() {
        return dwords10And11;
    }

    public Command dwords10And11(long value) {
        dwords10And11 = value;
        return this;
    }

    public Command dwords10And11(int dword10, int dword11) {
        return dwords10And11(Integer.toUnsignedLong(dword10) | (long) dword11 << 32);
    }

    public long dwords12And13() {
        return dwords12And13;
    }

    public Command dwords12And13(long value) {
        dwords12And13 = value;
        return this;
    }

    public int dword10() {
        return (int) dwords10And11;
    }

    public int dword11() {
        return (int) (dwords10And11 >>> 32);
    }

    public int dword12() {
        return (int) dwords12And13;
    }

    @Override
    public String toString() {
        return String.format(Locale.ROOT, "command 0x%02x (id %d, nsid 0x%x)", opcode(), id(), nsid());
    }
}
