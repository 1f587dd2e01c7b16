package io.nvmf4j.core.memory;

import io.nvmf4j.core.machine.CpuPlacement;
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
    /** The unit of regions and pools on every machine. The kernel pins in units of {@link Libc#PAGE_BYTES}. */
    public static final int PAGE_BYTES = 4096;

    private static final BitSet IDS = new BitSet();

    private final MemorySegment segment;
    private final long address;
    private final int node;
    private final int id;
    private boolean freed;

    private Region(long address, long sizeBytes, int node) {
        this.segment = MemorySegment.ofAddress(address).reinterpret(sizeBytes);
        this.address = address;
        this.node = node;
        synchronized (IDS) {
            id = IDS.nextClearBit(0);
            IDS.set(id);
        }
    }

    /** Maps at least this many bytes, in whole pages. */
    public static Region allocate(long sizeBytes) throws IOException {
        return allocate(sizeBytes, CpuPlacement.NO_NODE);
    }

    /** The same on a NUMA node, whichever thread touches or registers the pages first. */
    public static Region allocate(long sizeBytes, int node) throws IOException {
        long rounded = wholePages(sizeBytes);
        long address = Pages.map(rounded);
        if (address < 0) {
            throw new IOException("cannot allocate " + Text.bytes(rounded) + ": " + Errno.describe((int) -address));
        }
        if (node >= 0) {
            Pages.preferNode(address, rounded, node);
        }
        return new Region(address, rounded, node);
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

    /** The NUMA node that was asked for, or {@link CpuPlacement#NO_NODE}. */
    public int node() {
        return node;
    }

    /**
     * Asks for huge pages, of which a NIC's translation cache needs far fewer. Call it just before all of the region is
     * pinned, and not on a reactor: the kernel may then compact memory to find them.
     */
    public void preferHugePages() {
        Pages.preferHuge(address, sizeBytes());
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
        Pages.unmap(address, sizeBytes());
    }
}
