package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.verbs.RcQueuePair;

/**
 * The queue pair and the memory that an {@link RdmaQueue} uses. Its {@link CmConnection} owns them.
 *
 * @param inline whether an outgoing command or completion fits in its work request as inline data
 * @param capsules the registered capsule buffers, to which the peer has no remote access
 * @param requests unregistered memory for the send work requests, followed by the receive work requests
 */
public record QueuePairResources(
        QueuePairLayout layout,
        RcQueuePair queuePair,
        boolean inline,
        CompletionPoller poller,
        MemoryRegistration capsules,
        Region requests) {}
