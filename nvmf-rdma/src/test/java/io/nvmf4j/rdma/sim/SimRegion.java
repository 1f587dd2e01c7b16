package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import java.io.IOException;

/** A memory region. Its local and remote keys differ, so that mixing them up fails. Its key cannot be invalidated. */
public final class SimRegion implements ProtectionDomain.MemoryRegion {
    public final SimDomain domain;
    public final Region region;
    public final int access;

    boolean closed;

    private final int key;

    SimRegion(SimDomain domain, Region region, int access) {
        this.domain = domain;
        this.region = region;
        this.access = access;
        this.key = domain.device.fabric.nextNumber();
    }

    @Override
    public int localKey() {
        return key;
    }

    @Override
    public int remoteKey() {
        return ~key;
    }

    @Override
    public void close() throws IOException {
        SimDevice device = domain.device;
        device.destroy("ibv_dereg_mr", this);
        device.registrations.remove(key);
        device.machine.memlock.unpin(region.sizeBytes());
        domain.users--;
        closed = true;
    }

    boolean permits(long address, long lengthBytes, int wanted) {
        long offset = address - region.address();
        return !closed && (access & wanted) == wanted && offset >= 0 && offset <= region.sizeBytes() - lengthBytes;
    }
}
