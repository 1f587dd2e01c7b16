package io.nvmf4j.core.machine;

import java.util.List;
import java.util.Map;

/**
 * An RDMA device as libibverbs describes it.
 *
 * @param queueEntries the size of the largest NVMe queue that the device supports
 * @param sharedReceives the size of a shared receive queue, or 0 if the device has none
 * @param mtuBytes the payload of one packet, by port number
 * @param lacks each feature that the device lacks, with the consequence for the transport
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
        boolean iwarp,
        int vendorId,
        int domains,
        int sharedReceives,
        int sharedReceiveSges,
        Map<Integer, Integer> mtuBytes,
        List<String> lacks) {}
