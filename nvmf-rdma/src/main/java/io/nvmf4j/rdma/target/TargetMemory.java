package io.nvmf4j.rdma.target;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.queue.CapsuleBuffers;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.MemoryRegistration;
import io.nvmf4j.rdma.queue.QueuePairLayout;
import io.nvmf4j.rdma.queue.QueuePairResources;
import io.nvmf4j.rdma.queue.SharedReceives;
import io.nvmf4j.rdma.queue.TransportContext;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Gives each of the targets' queues its protection domain, its memory and its queue pair. On InfiniBand and RoCE, the
 * queues of a device share one domain, in which the buffer pools and the shared receives are registered and nothing has
 * remote access. On iWARP each queue has a domain of its own. What is shared is released with the last queue that uses
 * it, so nothing outlives the connection ids that keep its device open. Thread-safe; methods may block.
 */
public final class TargetMemory {
    /** A pool stands for its reactor. */
    private record PoolOnDevice(Region pool, RdmaDevice device) {}

    private record ReceivesKey(PoolOnDevice place, int inCapsuleBytes) {}

    private final SharedResources<RdmaDevice, ProtectionDomain> domains =
            new SharedResources<>(ProtectionDomain::close);
    private final SharedResources<PoolOnDevice, MemoryRegistration> pools =
            new SharedResources<>(MemoryRegistration::close);
    private final SharedResources<ReceivesKey, SharedReceiveGroups> receiveGroups = new SharedResources<>(_ -> {});
    private final SharedResources<PoolOnDevice, HostShares> stagingShares = new SharedResources<>(_ -> {});

    /** After a failure, releasing the connection frees whatever was created. */
    TargetQueueSetup setUp(TransportContext context, CmConnection connection, Acceptor.Admitted admitted, boolean admin)
            throws IOException {
        Builder builder = new Builder(context, connection, admitted);
        return builder.device.limits().iwarp() ? builder.inOwnDomain(admin) : builder.inSharedDomain();
    }

    /** The set-up of one queue. */
    private final class Builder {
        final RdmaDevice device;

        private final CmConnection connection;
        private final Acceptor.Admitted admitted;
        private final Region pool;
        private final PoolOnDevice place;
        private final LockedMemory budget;
        private final RdmaSettings settings;
        private final int access;

        Builder(TransportContext context, CmConnection connection, Acceptor.Admitted admitted) throws IOException {
            this.device = connection.id().device();
            this.connection = connection;
            this.admitted = admitted;
            this.pool = admitted.pool();
            this.place = new PoolOnDevice(pool, device);
            this.budget = context.platform().lockedMemory();
            this.settings = context.settings();
            this.access =
                    ProtectionDomain.LOCAL_WRITE | (settings.relaxedOrdering() ? ProtectionDomain.RELAXED_ORDERING : 0);
        }

        TargetQueueSetup inOwnDomain(boolean admin) throws IOException {
            ProtectionDomain domain = allocateDomain();
            connection.onRelease(domain::close);
            int poolBytes = Math.toIntExact(pool.sizeBytes());
            // Anybody may have an admin queue, to the discovery controller, so those get no share.
            HostShares shares = admin
                    ? new HostShares(0, 0)
                    : stagingShares.hold(place, connection, () -> new HostShares(poolBytes / 4, poolBytes));
            return finish(domain, 0, new StagingMemory(connection, domain, access, pool.node(), budget, shares), null);
        }

        TargetQueueSetup inSharedDomain() throws IOException {
            ProtectionDomain domain = domains.hold(device, connection, this::allocateDomain);
            String purpose = "a buffer pool on " + device.name();
            MemoryRegistration registration =
                    pools.hold(place, connection, () -> MemoryRegistration.of(domain, pool, access, budget, purpose));
            return finish(domain, registration.localKey(), null, joinGroup(domain));
        }

        private @Nullable SharedReceiveGroup joinGroup(ProtectionDomain domain) throws IOException {
            int inCapsuleBytes = admitted.inCapsuleBytes();
            int count = new TargetLayout(device.limits(), settings, pool.sizeBytes(), inCapsuleBytes).sharedReceives();
            if (count == 0) {
                return null;
            }
            SharedReceiveGroups groups =
                    receiveGroups.hold(new ReceivesKey(place, inCapsuleBytes), connection, SharedReceiveGroups::new);
            return groups.join(connection, () -> {
                SharedReceives receives =
                        SharedReceives.open(device, domain, count, inCapsuleBytes, access, pool.node(), budget);
                return new SharedReceiveGroup(receives, device.name(), admitted.owner(), admitted.counters());
            });
        }

        private TargetQueueSetup finish(
                ProtectionDomain domain,
                int poolKey,
                @Nullable StagingMemory staging,
                @Nullable SharedReceiveGroup group)
                throws IOException {
            int entries = admitted.entries();
            int inCapsuleBytes = admitted.inCapsuleBytes();
            QueuePairLayout layout = QueuePairLayout.ofTarget(entries, inCapsuleBytes)
                    .withSharedReceives(group == null ? 0 : group.receives.capsules.count);
            QueuePairResources resources = connection.createQueuePair(
                    device, domain, layout, group == null ? null : group.receives.queue, admitted.owner());
            Region capsules = group == null
                    ? resources.capsules().region()
                    : connection.allocate(CapsuleBuffers.sizeBytes(entries, inCapsuleBytes), admitted.owner());
            return new TargetQueueSetup(
                    admitted,
                    connection.id().remoteAddress().getAddress(),
                    device.limits(),
                    resources,
                    new CapsuleBuffers(capsules, entries, inCapsuleBytes),
                    poolKey,
                    staging,
                    group);
        }

        private ProtectionDomain allocateDomain() throws IOException {
            try {
                return device.allocateDomain();
            } catch (IOException e) {
                throw RdmaErrors.resourceFailure("allocate a protection domain on " + device.name(), e, budget);
            }
        }
    }
}
