package io.nvmf4j.core.machine;

import java.util.List;
import java.util.Map;

/**
 * An RDMA device as libibverbs describes it.
 *
 * @param queueEntries the most that one NVMe queue can have on it
 * @param mtuBytes the payload of one packet, by port number
 * @param lacks each thing that it cannot do, with what the transport does without it
 */
public record RdmaDeviceInfo(
        String name,
        int queuePairs,
        int completionQueues,
        int completionEntries,
        int regions,
        int queueEntries,
        int gatherEntries,
        int readsInFlight,
        Map<Integer, Integer> mtuBytes,
        List<String> lacks) {}
