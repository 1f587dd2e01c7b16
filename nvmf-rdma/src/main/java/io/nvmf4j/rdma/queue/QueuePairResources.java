package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.verbs.RcQueuePair;

/**
 * What a queue's thread works with. Its {@link CmConnection} owns all of it.
 *
 * @param inline whether the queue pair takes an outgoing entry inside its work request
 * @param capsules laid out as the shape says, and closed to the peer
 * @param requests unregistered room for the send requests, and after them the receive requests
 */
public record QueuePairResources(
        QueuePairLayout shape,
        RcQueuePair queuePair,
        boolean inline,
        boolean iwarp,
        CompletionPoller poller,
        MemoryRegistration capsules,
        Region requests) {}
