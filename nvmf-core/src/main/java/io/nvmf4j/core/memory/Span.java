package io.nvmf4j.core.memory;

import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A reusable reference to a range of a region, checked when it is set. It owns no memory. */
public final class Span {
    private @Nullable Region region;
    private long offsetBytes;
    private int lengthBytes;

    public Span set(Region region, long offsetBytes, int lengthBytes) {
        Objects.checkFromIndexSize(offsetBytes, lengthBytes, region.sizeBytes());
        if (this.region != region) { // Avoids the garbage collector's write barrier.
            this.region = region;
        }
        this.offsetBytes = offsetBytes;
        this.lengthBytes = lengthBytes;
        return this;
    }

    public void clear() {
        lengthBytes = 0;
    }

    public boolean isEmpty() {
        return lengthBytes == 0;
    }

    public Region region() {
        return Objects.requireNonNull(region, "the span was never set");
    }

    public long offsetBytes() {
        return offsetBytes;
    }

    public int lengthBytes() {
        return lengthBytes;
    }

    public long address() {
        return region().address() + offsetBytes;
    }

    /** The range as a segment. It allocates, so the data path uses the region's segment and the offset. */
    public MemorySegment slice() {
        return region().segment().asSlice(offsetBytes, lengthBytes);
    }
}
