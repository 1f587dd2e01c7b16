package io.nvmf4j.target.internal.spec;

import java.time.Duration;

/** The target's fixed limits. Those that depend on the available memory are in {@code TargetSizing}. */
public final class TargetLimits {
    public static final int MAX_NSID = 1024;
    public static final int MAX_ANA_GROUP = 128;
    public static final int MAX_REACTORS = 256;
    public static final int DEFAULT_MAX_QUEUES = 16384;
    public static final int DEFAULT_TRANSFER_BYTES = 1 << 20;
    public static final int MAX_IO_QUEUES_PER_CONTROLLER = 128;

    public static final int MAX_EVENT_REQUESTS = 4;

    /** Linux opens all its I/O connections before it sends the first Connect, so this is generous. */
    public static final Duration CONNECT_TIMEOUT = Duration.ofSeconds(60);

    /** How long one data transfer may take, since it holds a buffer. */
    public static final Duration TRANSFER_TIMEOUT = Duration.ofSeconds(30);

    /** The keep-alive timeout of a discovery controller whose host asked for none. */
    public static final Duration DISCOVERY_TIMEOUT = Duration.ofMinutes(2);

    private TargetLimits() {}

    public static int require(String what, int value, int min, int max) {
        if (value < min || value > max) {
            throw new IllegalArgumentException(what + " must be from " + min + " to " + max + ", not " + value);
        }
        return value;
    }
}
