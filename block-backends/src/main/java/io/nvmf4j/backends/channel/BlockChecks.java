package io.nvmf4j.backends.channel;

import io.nvmf4j.backends.Backend;

/** Checks of sizes and ranges, for programs that call a backend directly rather than through a target. */
public final class BlockChecks {
    public static final int MIN_BLOCK_SIZE = 512;
    public static final int MAX_BLOCK_SIZE = 4096;
    public static final int DEFAULT_BLOCK_SIZE = 4096;

    private BlockChecks() {}

    public static void checkBlockSize(int blockSize) {
        if (blockSize < MIN_BLOCK_SIZE || blockSize > MAX_BLOCK_SIZE || Integer.bitCount(blockSize) != 1) {
            throw new IllegalArgumentException("the block size must be 512, 1024, 2048 or 4096, not " + blockSize);
        }
    }

    public static void checkSize(long sizeBytes, int blockSize) {
        checkBlockSize(blockSize);
        if (sizeBytes <= 0 || sizeBytes % blockSize != 0) {
            throw new IllegalArgumentException(
                    "the size must be a positive multiple of the block size, " + blockSize + ", not " + sizeBytes);
        }
    }

    public static void checkRange(Backend backend, long offsetBytes, long lengthBytes) {
        if (offsetBytes < 0
                || lengthBytes < 0
                || lengthBytes > backend.sizeBytes() - offsetBytes
                || ((offsetBytes | lengthBytes) & backend.blockSize() - 1) != 0) {
            throw new IllegalArgumentException(lengthBytes + " bytes at offset " + offsetBytes
                    + " are not whole blocks of " + backend.blockSize() + " within " + backend.sizeBytes() + " bytes");
        }
    }
}
