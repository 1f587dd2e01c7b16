package io.nvmf4j.core.transport;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The settings of a listener or a session that only RDMA has.
 *
 * @param ackTimeout how long the device waits before it sends a packet again, or null for the kernel's choice
 * @param relaxedOrdering whether data buffers are registered for PCIe relaxed ordering
 * @param sharedReceiveQueues whether a target uses shared receive queues on devices that have them
 */
public record RdmaSettings(@Nullable Duration ackTimeout, boolean relaxedOrdering, boolean sharedReceiveQueues) {
    public static final RdmaSettings DEFAULTS = new RdmaSettings(null, true, true);

    private static final long ACK_TIMEOUT_UNIT_NANOS = 4096;

    /** Returns the timeout if a user may choose it. */
    public static Duration requireAckTimeout(Duration timeout) {
        if (timeout.compareTo(Duration.ofNanos(8_000)) < 0 || timeout.compareTo(Duration.ofMinutes(1)) > 0) {
            throw new IllegalArgumentException("the acknowledgement timeout must be from 8us to 60s");
        }
        return timeout;
    }

    /** A device waits 4.096 µs times a power of two. This is the lowest exponent that waits long enough, from 1 to 31. */
    public static int ackTimeoutExponent(Duration timeout) {
        long units = Math.max(2, Math.ceilDiv(timeout.toNanos(), ACK_TIMEOUT_UNIT_NANOS));
        return Math.min(Long.SIZE - Long.numberOfLeadingZeros(units - 1), 31);
    }
}
