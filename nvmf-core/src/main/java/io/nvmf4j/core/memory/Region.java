package io.nvmf4j.core.memory;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;

/**
 * A block of zeroed, page-aligned native memory: the unit that is registered with a device. Its pages cost nothing
 * until they are touched or registered. Its segment has no lifetime check, so it must never reach a user. The owner
 * frees it only when no device, ring or thread can access it any more.
 */
public final class Region {
    public static final int PAGE_BYTES = 4096;

    private static final int READ_WRITE = 0x3;
    private static final int PRIVATE_ANONYMOUS = 0x22;
    private static final BitSet IDS = new BitSet();

    private final MemorySegment segment;
    private final long address;
    private final int id;
    private boolean freed;

    private Region(long address, long sizeBytes) {
        this.segment = MemorySegment.ofAddress(address).reinterpret(sizeBytes);
        this.address = address;
        synchronized (IDS) {
            id = IDS.nextClearBit(0);
            IDS.set(id);
        }
    }

    /** Maps at least this many bytes, in whole pages. */
    public static Region allocate(long sizeBytes) throws IOException {
        long rounded = wholePages(sizeBytes);
        long address = Libc.mmap(0, rounded, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
        if (address < 0) {
            throw new IOException("cannot allocate " + Text.bytes(rounded) + ": " + Errno.describe((int) -address));
        }
        return new Region(address, rounded);
    }

    public static long wholePages(long sizeBytes) {
        return Math.ceilDiv(sizeBytes, PAGE_BYTES) * PAGE_BYTES;
    }

    public MemorySegment segment() {
        return segment;
    }

    public long address() {
        return address;
    }

    public long sizeBytes() {
        return segment.byteSize();
    }

    /** A small number that is unique among live regions. A transport uses it to index its array of keys. */
    public int id() {
        return id;
    }

    /** Unmaps the memory. A second call does nothing. */
    public void free() {
        synchronized (IDS) {
            if (freed) {
                return;
            }
            freed = true;
            IDS.clear(id);
        }
        Libc.munmap(address, sizeBytes());
    }
}
