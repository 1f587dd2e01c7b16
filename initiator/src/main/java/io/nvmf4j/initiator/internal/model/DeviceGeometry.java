package io.nvmf4j.initiator.internal.model;

import io.nvmf4j.initiator.Geometry;

/** The implementation of {@link Geometry}. It also checks the ranges that callers give. */
public record DeviceGeometry(long sizeBytes, int blockSize, boolean readOnly, CommandLimits limits)
        implements Geometry {
    @Override
    public int maxTransferBytes() {
        return limits.transferBytes();
    }

    @Override
    public boolean supportsCompare() {
        return limits.compares();
    }

    @Override
    public int maxCompareAndWriteBytes() {
        return limits.compareAndWriteBytes();
    }

    @Override
    public boolean supportsCopy() {
        return limits.copyBytes() != 0;
    }

    @Override
    public boolean supportsReservations() {
        return limits.reserves();
    }

    /** Throws unless the range is whole blocks within the device. */
    public void check(long offsetBytes, long lengthBytes) {
        if (((offsetBytes | lengthBytes) & (Long.MIN_VALUE | blockSize - 1)) != 0
                || lengthBytes > sizeBytes - offsetBytes) {
            throw badRange(offsetBytes, lengthBytes);
        }
    }

    public void checkCompareAndWrite(long offsetBytes, long lengthBytes) {
        check(offsetBytes, lengthBytes);
        int maxBytes =
                maxCompareAndWriteBytes() != 0 ? maxCompareAndWriteBytes() : CommandLimits.MAX_COMPARE_AND_WRITE_BYTES;
        if (lengthBytes == 0 || lengthBytes > maxBytes) {
            throw new IllegalArgumentException("a compare-and-write cannot be split, so its length must be from "
                    + blockSize + " to " + maxBytes + " bytes, not " + lengthBytes);
        }
    }

    public void checkCopy(long sourceBytes, long destinationBytes, long lengthBytes) {
        check(sourceBytes, lengthBytes);
        check(destinationBytes, lengthBytes);
        if (Math.abs(sourceBytes - destinationBytes) < lengthBytes) {
            throw new IllegalArgumentException("the " + lengthBytes + " bytes at offsets " + sourceBytes + " and "
                    + destinationBytes + " overlap: copy them in shorter steps, or read and write them");
        }
    }

    private IllegalArgumentException badRange(long offsetBytes, long lengthBytes) {
        String range = "offset " + offsetBytes + " and length " + lengthBytes;
        return new IllegalArgumentException(
                ((offsetBytes | lengthBytes) & blockSize - 1) != 0
                        ? range + " must both be multiples of the block size, " + blockSize + " bytes"
                        : range + " do not lie within the device, which has " + sizeBytes + " bytes");
    }
}
