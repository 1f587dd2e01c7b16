package io.nvmf4j.rdma.verbs;

import io.nvmf4j.rdma.generated.ibv_context;
import io.nvmf4j.rdma.generated.ibv_device;
import io.nvmf4j.rdma.generated.ibv_device_attr;
import io.nvmf4j.rdma.generated.rdma_functions;
import io.nvmf4j.rdma.generated.rdma_h;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** An {@code ibv_context}, which librdmacm opened and owns. Thread-safe. */
record NativeDevice(MemorySegment context, String name, Limits limits, int numaNode) implements RdmaDevice {
    static RdmaDevice query(MemorySegment pointer) throws IOException {
        MemorySegment context = pointer.reinterpret(ibv_context.sizeof());
        MemorySegment device = ibv_context.device(context).reinterpret(ibv_device.sizeof());
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = ibv_device_attr.allocate(arena);
            RdmaLibraries.check("ibv_query_device", rdma_functions.ibv_query_device(context, attributes));
            long regionBytes = ibv_device_attr.max_mr_size(attributes);
            Limits limits = new Limits(
                    ibv_device.transport_type(device) == rdma_h.IBV_TRANSPORT_IWARP(),
                    ibv_device_attr.vendor_id(attributes),
                    ibv_device_attr.max_qp_wr(attributes),
                    ibv_device_attr.max_sge(attributes),
                    ibv_device_attr.max_cqe(attributes),
                    ibv_device_attr.max_qp_init_rd_atom(attributes),
                    ibv_device_attr.max_qp_rd_atom(attributes),
                    ibv_device_attr.max_qp(attributes),
                    ibv_device_attr.max_mr(attributes),
                    regionBytes < 0 ? Long.MAX_VALUE : regionBytes,
                    ibv_device_attr.max_pd(attributes),
                    ibv_device_attr.max_srq(attributes) > 0 ? ibv_device_attr.max_srq_wr(attributes) : 0,
                    ibv_device_attr.max_srq_sge(attributes),
                    (ibv_device_attr.device_cap_flags(attributes) & rdma_h.IBV_DEVICE_MEM_MGT_EXTENSIONS()) != 0);
            return new NativeDevice(context, ibv_device.name(device).getString(0), limits, numaNode(device));
        }
    }

    private static int numaNode(MemorySegment device) {
        Path file = Path.of(ibv_device.ibdev_path(device).getString(0), "device", "numa_node");
        try {
            return Integer.parseInt(Files.readString(file).strip());
        } catch (IOException | NumberFormatException _) {
            return -1; // A software device has no such file.
        }
    }

    static Path verbsNode(MemorySegment context) {
        MemorySegment device = ibv_context.device(context.reinterpret(ibv_context.sizeof()));
        return Path.of(
                ibv_device.dev_path(device.reinterpret(ibv_device.sizeof())).getString(0));
    }

    /** The provider's function table, which the inline data-path functions of verbs.h call through. */
    static MemorySegment operations(MemorySegment context) {
        return ibv_context.ops(context.reinterpret(ibv_context.sizeof()));
    }

    @Override
    public ProtectionDomain allocateDomain() throws IOException {
        return new NativeProtectionDomain(RdmaLibraries.create("ibv_alloc_pd", 0, context), operations(context));
    }

    @Override
    public CompletionQueue createCompletionQueue(int entries) throws IOException {
        return NativeCompletionQueue.create(context, entries);
    }

    @Override
    public int asyncEventFd() {
        return ibv_context.async_fd(context);
    }

    @Override
    public @Nullable AsyncEvent nextAsyncEvent() throws IOException {
        return NativeAsyncEvents.next(context);
    }
}
