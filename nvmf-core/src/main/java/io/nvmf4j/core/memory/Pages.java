package io.nvmf4j.core.memory;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Architecture;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.BitSet;

/**
 * Maps the memory of {@link Region}s, and advises the kernel about it. Advice can fail, on a kernel without huge pages or
 * NUMA, or in a container. That costs only speed, so it is ignored. Thread-safe.
 */
final class Pages {
    static final long HUGE_BYTES = 2 << 20;

    private static final int READ_WRITE = 0x3;
    private static final int PRIVATE_ANONYMOUS = 0x22;
    private static final int MADV_DONTFORK = 10;
    private static final int MADV_HUGEPAGE = 14;
    private static final int MADV_NOHUGEPAGE = 15;
    private static final int MPOL_DEFAULT = 0;
    private static final int MPOL_PREFERRED = 1;
    private static final int SYS_MBIND = Architecture.select(237, 235);
    private static final int SYS_GET_MEMPOLICY = Architecture.select(239, 236);

    private Pages() {}

    /**
     * Returns the address, or a negated errno. A large mapping is aligned for huge pages, but gets none yet: where they
     * are the default, each byte that an idle queue touches would otherwise make 2 MiB resident.
     */
    static long map(long sizeBytes) {
        long lengthBytes = Math.ceilDiv(sizeBytes, Libc.PAGE_BYTES) * Libc.PAGE_BYTES;
        long slackBytes = sizeBytes < HUGE_BYTES ? 0 : HUGE_BYTES - Libc.PAGE_BYTES;
        long mapped = Libc.mmap(0, lengthBytes + slackBytes, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
        if (mapped < 0) {
            return mapped;
        }
        long headBytes = slackBytes == 0 ? 0 : -mapped & (HUGE_BYTES - 1);
        long address = mapped + headBytes;
        unmap(mapped, headBytes);
        unmap(address + lengthBytes, slackBytes - headBytes);
        Libc.call("madvise", address, lengthBytes, MADV_NOHUGEPAGE);
        // Before Linux 5.12, a write after a fork could leave a device with the child's copy of a pinned page.
        Libc.call("madvise", address, lengthBytes, MADV_DONTFORK);
        return address;
    }

    static void unmap(long address, long sizeBytes) {
        if (sizeBytes > 0) {
            Libc.munmap(address, sizeBytes);
        }
    }

    static void preferHuge(long address, long sizeBytes) {
        if (sizeBytes >= HUGE_BYTES) {
            Libc.call("madvise", address, sizeBytes, MADV_HUGEPAGE);
        }
    }

    /** A node that is full or forbidden gives way to another. A policy from numactl or systemd is left to apply. */
    static void preferNode(long address, long sizeBytes, int node) {
        BitSet nodes = new BitSet();
        nodes.set(node);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment policy = arena.allocate(JAVA_INT);
            Libc.callLong("syscall", SYS_GET_MEMPOLICY, policy.address());
            if (policy.get(JAVA_INT, 0) == MPOL_DEFAULT) {
                MemorySegment mask = arena.allocateFrom(JAVA_LONG, nodes.toLongArray());
                long maskBits = mask.byteSize() * Byte.SIZE + 1; // The kernel reads one bit fewer than it is told.
                Libc.callLong("syscall", SYS_MBIND, address, sizeBytes, MPOL_PREFERRED, mask.address(), maskBits, 0);
            }
        }
    }
}
