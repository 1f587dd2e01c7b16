package io.nvmf4j.target.internal.spec;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.RdmaSettings;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The settings that all listeners pass to their transports.
 *
 * @param inCapsuleBytes the in-capsule data to offer where the device can receive it
 */
public record TransportSpec(int inCapsuleBytes, boolean relaxedOrdering, boolean sharedReceiveQueues) {
    public static final TransportSpec DEFAULTS = new TransportSpec(
            Region.PAGE_BYTES, RdmaSettings.DEFAULTS.relaxedOrdering(), RdmaSettings.DEFAULTS.sharedReceiveQueues());

    /** No target has a smaller MDTS, so what fits in a capsule is always a valid transfer. */
    private static final int MAX_IN_CAPSULE_BYTES = 32 << 10;

    public static int requireInCapsuleBytes(long bytes) {
        if (bytes < 0 || bytes > MAX_IN_CAPSULE_BYTES || bytes % Region.PAGE_BYTES != 0) {
            throw new IllegalArgumentException("the in-capsule data size must be 0, or a multiple of "
                    + Region.PAGE_BYTES + " up to " + MAX_IN_CAPSULE_BYTES + " bytes, not " + bytes);
        }
        return (int) bytes;
    }

    /** The largest valid size that is not above this one. */
    public static int inCapsuleBytesWithin(int bytes) {
        return Math.min(bytes, MAX_IN_CAPSULE_BYTES) / Region.PAGE_BYTES * Region.PAGE_BYTES;
    }

    public RdmaSettings rdma(@Nullable Duration ackTimeout) {
        return new RdmaSettings(ackTimeout, relaxedOrdering, sharedReceiveQueues);
    }
}
