package io.nvmf4j.rdma;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.verbs.Device;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;

/**
 * The one protection domain that targets have on each device, and their pools' registrations in it. Each lives as long
 * as some queue uses it, so nothing outlasts the connection ids that keep its device open. Thread-safe; it blocks.
 */
final class TargetMemory {
    private record PoolOnDevice(Region pool, Device device) {}

    private final Map<Device, Counted<ProtectionDomain>> domains = new HashMap<>();
    private final Map<PoolOnDevice, Counted<Registration>> pools = new HashMap<>();

    /** Lends the device's domain until the connection is released. */
    synchronized ProtectionDomain domain(Device device, Connection user) throws IOException {
        Counted<ProtectionDomain> shared = domains.get(device);
        if (shared == null) {
            ProtectionDomain domain = device.allocateDomain();
            shared = new Counted<>(domain, () -> {
                domains.remove(device);
                domain.close();
            });
            domains.put(device, shared);
        } else {
            shared.retain();
        }
        return lend(shared, user);
    }

    /** Lends the pool's registration until the connection is released. */
    synchronized Registration pool(Device device, Region pool, LockedMemory budget, Connection user)
            throws IOException {
        ProtectionDomain domain = domain(device, user);
        PoolOnDevice key = new PoolOnDevice(pool, device);
        Counted<Registration> shared = pools.get(key);
        if (shared == null) {
            // On iWARP the answer to an RDMA READ arrives as a remote write.
            int access = ProtectionDomain.LOCAL_WRITE | (device.limits().iwarp() ? ProtectionDomain.REMOTE_WRITE : 0);
            Registration registration =
                    Registration.of(domain, pool, access, budget, "a buffer pool on " + device.name());
            shared = new Counted<>(registration, () -> {
                pools.remove(key);
                registration.close();
            });
            pools.put(key, shared);
        } else {
            shared.retain();
        }
        return lend(shared, user);
    }

    private <T> T lend(Counted<T> shared, Connection user) {
        user.onRelease(() -> {
            synchronized (this) {
                shared.release();
            }
        });
        return shared.get();
    }
}
