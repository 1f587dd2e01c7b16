package io.nvmf4j.rdma.target;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.MemoryRegistration;
import io.nvmf4j.rdma.queue.RefCounted;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/**
 * The targets' one protection domain on each device, and the buffer pools that are registered in it. Each is released
 * with the last queue that uses it, so none outlives the connection ids that keep its device open. Thread-safe; methods
 * may block.
 */
public final class TargetMemory {
    private record PoolOnDevice(Region pool, RdmaDevice device) {}

    private final Map<RdmaDevice, RefCounted<ProtectionDomain>> domains = new HashMap<>();
    private final Map<PoolOnDevice, RefCounted<MemoryRegistration>> pools = new HashMap<>();

    /** The device's protection domain, which the connection holds until it is released. */
    synchronized ProtectionDomain domain(RdmaDevice device, CmConnection connection) throws IOException {
        RefCounted<ProtectionDomain> shared = domains.get(device);
        if (shared == null) {
            ProtectionDomain domain = device.allocateDomain();
            shared = new RefCounted<>(domain, () -> {
                domains.remove(device);
                domain.close();
            });
            domains.put(device, shared);
        } else {
            shared.retain();
        }
        return holdUntilReleased(shared, connection);
    }

    /** The pool's registration, which the connection holds until it is released. */
    synchronized MemoryRegistration pool(RdmaDevice device, Region pool, LockedMemory budget, CmConnection connection)
            throws IOException {
        ProtectionDomain domain = domain(device, connection);
        PoolOnDevice key = new PoolOnDevice(pool, device);
        RefCounted<MemoryRegistration> shared = pools.get(key);
        if (shared == null) {
            // On iWARP, the response to an RDMA READ arrives as a remote write.
            int access = ProtectionDomain.LOCAL_WRITE | (device.limits().iwarp() ? ProtectionDomain.REMOTE_WRITE : 0);
            MemoryRegistration registration =
                    MemoryRegistration.of(domain, pool, access, budget, "a buffer pool on " + device.name());
            shared = new RefCounted<>(registration, () -> {
                pools.remove(key);
                registration.close();
            });
            pools.put(key, shared);
        } else {
            shared.retain();
        }
        return holdUntilReleased(shared, connection);
    }

    private <T> T holdUntilReleased(RefCounted<T> shared, CmConnection connection) {
        connection.onRelease(() -> {
            synchronized (this) {
                shared.release();
            }
        });
        return shared.get();
    }
}
