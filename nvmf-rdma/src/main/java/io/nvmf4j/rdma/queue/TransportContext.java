package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.rdma.verbs.Verbs;

/** What all connections of one listener or session share. */
public record TransportContext(Verbs verbs, Platform platform, Reactor control, CompletionQueuePool completionQueues) {}
