package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.proto.Text;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import java.io.IOException;

/** A region that a device can reach, paid for from the locked-memory budget. It does not own the region. */
public record MemoryRegistration(
        Region region, int localKey, int remoteKey, ProtectionDomain.Keys keys, LockedMemory budget) {
    public static MemoryRegistration of(
            ProtectionDomain domain, Region region, int access, LockedMemory budget, String purpose)
            throws IOException {
        budget.reserve(region.sizeBytes(), purpose);
        try {
            ProtectionDomain.Keys keys = domain.register(region, access);
            return new MemoryRegistration(region, keys.local(), keys.remote(), keys, budget);
        } catch (IOException e) {
            budget.release(region.sizeBytes());
            throw RdmaErrors.onPinning("register " + Text.bytes(region.sizeBytes()) + " for " + purpose, e, budget);
        }
    }

    public void close() throws IOException {
        keys.close();
        budget.release(region.sizeBytes());
    }
}
