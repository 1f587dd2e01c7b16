package io.nvmf4j.rdma.verbs;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.rdma.generated.ibv_mr;
import io.nvmf4j.rdma.generated.rdma_functions;
import java.io.IOException;
import java.lang.foreign.MemorySegment;

/** An {@code ibv_pd}. Thread-safe. */
final class NativeProtectionDomain implements ProtectionDomain {
    private final RdmaDevice device;
    private final MemorySegment domain;
    private final MemorySegment operations;
    private volatile boolean closed;

    NativeProtectionDomain(RdmaDevice device, MemorySegment domain, MemorySegment operations) {
        this.device = device;
        this.operations = operations;
        this.domain = domain;
    }

    @Override
    public RdmaDevice device() {
        return device;
    }

    MemorySegment pointer() {
        if (closed) {
            throw new IllegalStateException("the protection domain is closed");
        }
        return domain;
    }

    @Override
    public MemoryRegion register(Region region, int access) throws IOException {
        region.preferHugePages();
        // Unlike ibv_reg_mr, this function drops the flags that the kernel is too old for.
        return new NativeMemoryRegion(RdmaLibraries.create(
                "ibv_reg_mr_iova2",
                ibv_mr.sizeof(),
                pointer(),
                region.segment(),
                region.sizeBytes(),
                region.address(),
                access));
    }

    @Override
    public SharedReceiveQueue createSharedReceiveQueue(int entries, int sges) throws IOException {
        return new NativeSharedReceiveQueue(pointer(), operations, entries, sges);
    }

    @Override
    public void close() throws IOException {
        MemorySegment pointer = pointer();
        closed = true;
        RdmaLibraries.checkDestroyed("ibv_dealloc_pd", rdma_functions.ibv_dealloc_pd(pointer));
    }

    private static final class NativeMemoryRegion implements MemoryRegion {
        private final MemorySegment registration;
        private final int local;
        private final int remote;
        private boolean closed;

        NativeMemoryRegion(MemorySegment registration) {
            this.registration = registration;
            this.local = ibv_mr.lkey(registration);
            this.remote = ibv_mr.rkey(registration);
        }

        @Override
        public int localKey() {
            return local;
        }

        @Override
        public int remoteKey() {
            return remote;
        }

        @Override
        public synchronized void close() throws IOException {
            if (!closed) {
                RdmaLibraries.checkDestroyed("ibv_dereg_mr", rdma_functions.ibv_dereg_mr(registration));
                closed = true;
            }
        }
    }
}
