package io.nvmf4j.proto;

import static io.nvmf4j.proto.Wire.LE64;

import java.lang.foreign.MemorySegment;

/** A completion queue entry (Base 2.2 section 4.2). The thread that owns a queue reuses one object. */
public final class Completion {
    public static final int BYTES = 16;

    private long result;
    private long rest;

    public Completion set(long result, int queueHead, int queueId, int commandId, int status) {
        this.result = result;
        this.rest = queueHead & 0xFFFFL | (queueId & 0xFFFFL) << 16 | (commandId & 0xFFFFL) << 32 | (long) status << 49;
        return this;
    }

    public Completion readFrom(MemorySegment source, long offsetBytes) {
        result = source.get(LE64, offsetBytes);
        rest = source.get(LE64, offsetBytes + 8);
        return this;
    }

    public void writeTo(MemorySegment target, long offsetBytes) {
        target.set(LE64, offsetBytes, result);
        target.set(LE64, offsetBytes + 8, rest);
    }

    /** Reads only the CID of the entry at this offset. */
    public static int commandIdAt(MemorySegment source, long offsetBytes) {
        return Short.toUnsignedInt(source.get(Wire.LE16, offsetBytes + 12));
    }

    /** Dwords 0 and 1. */
    public long result() {
        return result;
    }

    /** SQHD. */
    public int queueHead() {
        return (int) rest & 0xFFFF;
    }

    public int queueId() {
        return (int) rest >>> 16;
    }

    public int commandId() {
        return (int) (rest >>> 32) & 0xFFFF;
    }

    /** The status field without the phase tag; see {@link Status}. */
    public int status() {
        return (int) (rest >>> 49);
    }
}
