package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Text;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import java.io.IOException;

/** A region registered with a device, and charged to the locked-memory budget. It does not own the region. */
public record MemoryRegistration(
        Region region, int localKey, int remoteKey, ProtectionDomain.MemoryRegion handle, LockedMemory budget) {
    public static MemoryRegistration of(
            ProtectionDomain domain, Region region, int access, LockedMemory budget, String purpose)
            throws IOException {
        long mostBytes = domain.device().limits().regionBytes();
        if (region.sizeBytes() > mostBytes) {
            throw FailureCause.DEVICE_LIMIT.failure(
                    domain.device().name() + " registers at most " + Text.bytes(mostBytes) + " at a time, not "
                            + Text.bytes(region.sizeBytes()) + " for " + purpose,
                    "use several smaller buffers");
        }
        budget.reserve(region.sizeBytes(), purpose);
        try {
            ProtectionDomain.MemoryRegion handle = domain.register(region, access);
            return new MemoryRegistration(region, handle.localKey(), handle.remoteKey(), handle, budget);
        } catch (IOException e) {
            budget.release(region.sizeBytes());
            throw RdmaErrors.resourceFailure(
                    "register " + Text.bytes(region.sizeBytes()) + " for " + purpose, e, budget);
        }
    }

    public void close() throws IOException {
        handle.close();
        budget.release(region.sizeBytes());
    }
}
