package io.nvmf4j.initiator;

import io.nvmf4j.initiator.internal.model.DeviceGeometry;

/** The size and limits of a device at one moment. Immutable. */
public sealed interface Geometry permits DeviceGeometry {
    long sizeBytes();

    /** Every offset and length is a multiple of this. */
    int blockSize();

    /** The most data that one command carries. Longer transfers are split. */
    int maxTransferBytes();

    boolean readOnly();

    /** An operation that the target does not support fails with a {@link CommandFailedException}. */
    boolean supportsCompare();

    /** The longest compare-and-write, which is often one block, or 0 if the target has none. */
    int maxCompareAndWriteBytes();

    boolean supportsCopy();

    boolean supportsReservations();
}
