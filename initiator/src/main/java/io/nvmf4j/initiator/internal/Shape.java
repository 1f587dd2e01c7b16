package io.nvmf4j.initiator.internal;

import io.nvmf4j.initiator.Geometry;

/** The one implementation of {@link Geometry}. */
public record Shape(long sizeBytes, int blockSize, int maxTransferBytes, boolean readOnly) implements Geometry {
    /** Throws unless the range is whole blocks within the device. */
    void check(long offsetBytes, long lengthBytes) {
        if (((offsetBytes | lengthBytes) & (Long.MIN_VALUE | blockSize - 1)) != 0
                || lengthBytes > sizeBytes - offsetBytes) {
            throw misfit(offsetBytes, lengthBytes);
        }
    }

    private IllegalArgumentException misfit(long offsetBytes, long lengthBytes) {
        String range = "offset " + offsetBytes + " and length " + lengthBytes;
        return new IllegalArgumentException(
                ((offsetBytes | lengthBytes) & blockSize - 1) != 0
                        ? range + " must both be multiples of the block size, " + blockSize + " bytes"
                        : range + " do not lie within the device, which has " + sizeBytes + " bytes");
    }
}
