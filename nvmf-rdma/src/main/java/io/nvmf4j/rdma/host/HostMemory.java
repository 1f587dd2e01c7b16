package io.nvmf4j.rdma.host;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.MemoryRegistration;
import io.nvmf4j.rdma.queue.RefCounted;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A session's own protection domain, and the memory regions in it that the target may access. Queues look up keys
 * without a lock. The synchronized methods may block.
 */
final class HostMemory {
    /** Without local write access, a kernel may pin its shared page of zeroes, which our later writes would miss. */
    private static final int READ_ONLY = ProtectionDomain.LOCAL_WRITE | ProtectionDomain.REMOTE_READ;

    private final int readWrite;
    private final LockedMemory budget;
    private @Nullable RdmaDevice device;
    private @Nullable RefCounted<ProtectionDomain> domain;

    /** By region id, and copied on every change. */
    private volatile @Nullable MemoryRegistration[] registrations = new MemoryRegistration[0];

    private volatile boolean revoked;

    HostMemory(LockedMemory budget, boolean relaxedOrdering) {
        this.readWrite =
                READ_ONLY | ProtectionDomain.REMOTE_WRITE | (relaxedOrdering ? ProtectionDomain.RELAXED_ORDERING : 0);
        this.budget = budget;
    }

    MemoryRegistration find(Region region) {
        MemoryRegistration found = lookUp(region);
        if (found == null) {
            throw new IllegalArgumentException("the data's region is not registered with this session");
        }
        return found;
    }

    boolean isRevoked() {
        return revoked;
    }

    /** Stops the queues from sending or completing commands, and refuses new registrations. {@link #close} follows. */
    void revoke() {
        revoked = true;
    }

    /** The domain, which the connection holds until it is released. The first connection decides the device. */
    synchronized ProtectionDomain domain(RdmaDevice wanted, CmConnection connection) throws IOException {
        if (revoked) {
            throw new IOException(RdmaSession.CLOSED);
        }
        if (domain == null || device == null) {
            ProtectionDomain allocated = wanted.allocateDomain();
            // librdmacm may close a device that no id uses, and the domain can outlive every queue.
            RefCounted<CmId> id = connection.sharedId().retain();
            device = wanted;
            domain = new RefCounted<>(allocated, () -> {
                allocated.close();
                id.release();
            });
        } else if (!device.equals(wanted)) {
            throw new IOException("the route now leaves by " + wanted.name() + ", and the admin queue is on "
                    + device.name() + ": choose one with --host-traddr");
        }
        connection.onRelease(domain.retain()::release);
        return domain.get();
    }

    synchronized void register(Region region, boolean writable) throws IOException {
        if (revoked || domain == null) {
            throw new IOException(
                    "cannot register memory: " + (revoked ? RdmaSession.CLOSED : "the admin queue is not connected"));
        }
        if (lookUp(region) == null) {
            int access = writable ? readWrite : READ_ONLY;
            put(region.id(), MemoryRegistration.of(domain.get(), region, access, budget, "I/O buffers"));
        }
    }

    synchronized void unregister(Region region) throws IOException {
        MemoryRegistration registration = lookUp(region);
        if (registration != null && domain != null) {
            registration.close();
            put(region.id(), null);
        }
    }

    /** Deregisters every region, which invalidates its keys. The table stays, because a queue may be in a send. */
    synchronized void close() throws IOException {
        for (MemoryRegistration registration : registrations) {
            if (registration != null) {
                registration.close();
            }
        }
        RefCounted<ProtectionDomain> closing = domain;
        domain = null;
        if (closing != null) {
            closing.release();
        }
    }

    private @Nullable MemoryRegistration lookUp(Region region) {
        @Nullable MemoryRegistration[] table = registrations;
        MemoryRegistration found = region.id() < table.length ? table[region.id()] : null;
        return found != null && found.region() == region ? found : null;
    }

    private void put(int regionId, @Nullable MemoryRegistration registration) {
        @Nullable
        MemoryRegistration[] table = Arrays.copyOf(registrations, Math.max(registrations.length, regionId + 1));
        table[regionId] = registration;
        registrations = table;
    }
}
