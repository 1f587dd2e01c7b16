package io.nvmf4j.rdma.target;

import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.rdma.queue.CapsuleBuffers;
import io.nvmf4j.rdma.queue.QueuePairResources;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/**
 * What a set-up thread has made for an {@link RdmaTargetQueue}. The connection owns it.
 *
 * @param capsules the queue's own buffers, which are its receives unless it is in a group
 * @param poolKey the pool's local key, unless there is staging memory
 * @param staging null except on iWARP
 * @param group null unless it uses a shared receive queue
 */
record TargetQueueSetup(
        Acceptor.Admitted admitted,
        InetAddress host,
        RdmaDevice.Limits limits,
        QueuePairResources resources,
        CapsuleBuffers capsules,
        int poolKey,
        @Nullable StagingMemory staging,
        @Nullable SharedReceiveGroup group) {}
