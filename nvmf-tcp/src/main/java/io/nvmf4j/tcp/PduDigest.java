package io.nvmf4j.tcp;

import io.nvmf4j.core.os.Libc;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.jspecify.annotations.Nullable;

/**
 * Computes header and data digests: CRC32C, NVMe over TCP Transport Specification, section 3.3.1.1. The JDK's intrinsic
 * needs a ByteBuffer. To avoid allocating one for each call, this keeps one for each GiB of address space in use. One
 * thread owns it.
 */
final class PduDigest {
    private static final int WINDOW_BITS = 30;
    private static final int WINDOW_BYTES = 1 << WINDOW_BITS;
    private static final int WINDOWS = 256;

    private final CRC32C crc = new CRC32C();
    private final @Nullable ByteBuffer[] windows = new ByteBuffer[WINDOWS];
    private final long[] bases = new long[WINDOWS];

    /** The caller has checked the range. */
    int of(long address, int lengthBytes) {
        crc.reset();
        long end = address + lengthBytes;
        for (long at = address; at < end; ) {
            int start = (int) at & WINDOW_BYTES - 1;
            int bytes = (int) Math.min(end - at, WINDOW_BYTES - start);
            crc.update(window(at - start).limit(start + bytes).position(start));
            at += bytes;
        }
        return (int) crc.getValue();
    }

    private ByteBuffer window(long base) {
        int index = (int) (base >>> WINDOW_BITS) & WINDOWS - 1;
        ByteBuffer window = windows[index];
        if (window == null || bases[index] != base) {
            window = Libc.MEMORY.asSlice(base, WINDOW_BYTES).asByteBuffer();
            windows[index] = window;
            bases[index] = base;
        }
        return window;
    }
}
