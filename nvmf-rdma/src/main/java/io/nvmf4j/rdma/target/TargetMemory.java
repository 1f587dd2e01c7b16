package io.nvmf4j.rdma.target;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.MemoryRegistration;
import io.nvmf4j.rdma.queue.QueuePairResources;
import io.nvmf4j.rdma.queue.TransportContext;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.net.InetAddress;

/**
 * Gives each of the targets' queues its protection domain, its memory and its queue pair. On InfiniBand and RoCE, the
 * queues of a device share one domain, in which the buffer pools are registered and nothing has remote access. On iWARP
 * each queue has a domain of its own. What is shared is released with the last queue that uses it, so nothing outlives
 * the connection ids that keep its device open. Thread-safe; methods may block.
 */
public final class TargetMemory {
    private record PoolOnDevice(Region pool, RdmaDevice device) {}

    private final SharedResources<RdmaDevice, ProtectionDomain> domains =
            new SharedResources<>(ProtectionDomain::close);
    private final SharedResources<PoolOnDevice, MemoryRegistration> pools =
            new SharedResources<>(MemoryRegistration::close);
    private final SharedResources<PoolOnDevice, HostShares> stagingShares = new SharedResources<>(_ -> {});

    /** After a failure, releasing the connection frees whatever was created. */
    TargetQueueSetup setUp(TransportContext context, CmConnection connection, Acceptor.Admitted admitted, boolean admin)
            throws IOException {
        RdmaDevice device = connection.id().device();
        InetAddress host = connection.id().remoteAddress().getAddress();
        LockedMemory budget = context.platform().lockedMemory();
        RdmaSettings settings = context.settings();
        Region pool = admitted.pool();
        PoolOnDevice key = new PoolOnDevice(pool, device);
        TargetLayout layout = new TargetLayout(device.limits(), settings, pool.sizeBytes(), admitted.inCapsuleBytes());
        int access =
                ProtectionDomain.LOCAL_WRITE | (settings.relaxedOrdering() ? ProtectionDomain.RELAXED_ORDERING : 0);
        ProtectionDomain domain;
        StagingMemory staging = null;
        int poolKey = 0;
        if (device.limits().iwarp()) {
            domain = allocateDomain(device, budget);
            connection.onRelease(domain::close);
            // Anybody may have an admin queue, to the discovery controller, so those get no share.
            int totalBytes = admin ? 0 : Math.toIntExact(pool.sizeBytes());
            HostShares shares = new HostShares(totalBytes / 4, totalBytes);
            staging = new StagingMemory(
                    connection,
                    domain,
                    access,
                    pool.node(),
                    budget,
                    admin ? shares : stagingShares.hold(key, connection, () -> shares));
        } else {
            domain = domains.hold(device, connection, () -> allocateDomain(device, budget));
            String purpose = "a buffer pool on " + device.name();
            poolKey = pools.hold(key, connection, () -> MemoryRegistration.of(domain, pool, access, budget, purpose))
                    .localKey();
        }
        QueuePairResources resources =
                connection.createQueuePair(device, domain, layout.queuePair(admitted.entries()), admitted.owner());
        return new TargetQueueSetup(admitted, host, device.limits(), resources, poolKey, staging);
    }

    private static ProtectionDomain allocateDomain(RdmaDevice device, LockedMemory budget) throws IOException {
        try {
            return device.allocateDomain();
        } catch (IOException e) {
            throw RdmaErrors.resourceFailure("allocate a protection domain on " + device.name(), e, budget);
        }
    }
}
