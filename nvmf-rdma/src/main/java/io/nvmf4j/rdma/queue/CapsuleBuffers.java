package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Command;
import java.lang.foreign.MemorySegment;

/**
 * A target's numbered buffers for command capsules, in a region that it does not own. The in-capsule data of all comes
 * first, so that it is page-aligned, and the commands follow.
 */
public final class CapsuleBuffers {
    public final Region region;
    public final int count;
    public final int inCapsuleBytes;

    private final long commands;

    public CapsuleBuffers(Region region, int count, int inCapsuleBytes) {
        this.region = region;
        this.count = count;
        this.inCapsuleBytes = inCapsuleBytes;
        this.commands = region.address() + (long) count * inCapsuleBytes;
    }

    public static long sizeBytes(int count, int inCapsuleBytes) {
        return count * ((long) Command.BYTES + inCapsuleBytes);
    }

    public long commandAddress(int buffer) {
        return commands + (long) buffer * Command.BYTES;
    }

    /** Where the buffer's in-capsule data starts in the region. */
    public long dataOffset(int buffer) {
        return (long) buffer * inCapsuleBytes;
    }

    /** Copies a capsule of this length, which includes its command. */
    public void copy(int buffer, CapsuleBuffers to, int toBuffer, int lengthBytes) {
        MemorySegment.copy(
                Libc.MEMORY, commandAddress(buffer), Libc.MEMORY, to.commandAddress(toBuffer), Command.BYTES);
        MemorySegment.copy(
                region.segment(),
                dataOffset(buffer),
                to.region.segment(),
                to.dataOffset(toBuffer),
                lengthBytes - Command.BYTES);
    }
}
