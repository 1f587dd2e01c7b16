package io.nvmf4j.rdma;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.verbs.QueuePair;

/**
 * What a queue's thread works with. Its {@link Connection} owns all of it.
 *
 * @param inline whether the queue pair takes an outgoing entry inside its work request
 * @param capsules laid out as the shape says, and closed to the peer
 * @param requests unregistered room for the send requests, and after them the receive requests
 */
record Equipment(
        QueueShape shape,
        QueuePair queuePair,
        boolean inline,
        boolean iwarp,
        CompletionPoller poller,
        Registration capsules,
        Region requests) {}
