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
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** An {@code ibv_context}, which librdmacm opened and owns. Thread-safe. */
record NativeDevice(MemorySegment context, String name, Limits limits, int numaNode) implements RdmaDevice {
    private record Known(RdmaDevice device, int ids) {}

    /** By the address of the context, which another device may get once no id uses this one. */
    private static final Map<Long, Known> KNOWN = new ConcurrentHashMap<>();

    /** The device of an id, until {@link #release}. Only the first of a device's ids queries its firmware. */
    static RdmaDevice retain(MemorySegment context) throws IOException {
        Known known = KNOWN.get(context.address());
        return KNOWN.merge(
                        context.address(),
                        new Known(known == null ? query(context) : known.device(), 1),
                        (earlier, _) -> new Known(earlier.device(), earlier.ids() + 1))
                .device();
    }

    static void release(MemorySegment context) {
        KNOWN.computeIfPresent(
                context.address(), (_, known) -> known.ids() == 1 ? null : new Known(known.device(), known.ids() - 1));
    }

    static String name(MemorySegment context) {
        return ibv_device.name(deviceOf(context)).getString(0);
    }

    static RdmaDevice query(MemorySegment pointer) throws IOException {
        MemorySegment context = pointer.reinterpret(ibv_context.sizeof());
        MemorySegment device = deviceOf(context);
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
                    regionBytes <= 0 ? Long.MAX_VALUE : regionBytes,
                    ibv_device_attr.max_pd(attributes),
                    ibv_device_attr.max_srq(attributes) > 0 ? ibv_device_attr.max_srq_wr(attributes) : 0,
                    ibv_device_attr.max_srq_sge(attributes),
                    (ibv_device_attr.device_cap_flags(attributes) & rdma_h.IBV_DEVICE_MEM_MGT_EXTENSIONS()) != 0);
            return new NativeDevice(context, name(context), limits, numaNode(device));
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
        return Path.of(ibv_device.dev_path(deviceOf(context)).getString(0));
    }

    private static MemorySegment deviceOf(MemorySegment context) {
        return ibv_context.device(context.reinterpret(ibv_context.sizeof())).reinterpret(ibv_device.sizeof());
    }

    /** The provider's function table, which the inline data-path functions of verbs.h call through. */
    static MemorySegment operations(MemorySegment context) {
        return ibv_context.ops(context.reinterpret(ibv_context.sizeof()));
    }

    @Override
    public ProtectionDomain allocateDomain() throws IOException {
        return new NativeProtectionDomain(this, RdmaLibraries.create("ibv_alloc_pd", 0, context), operations(context));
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
    public @Nullable DeviceEvent nextAsyncEvent() throws IOException {
        return NativeAsyncEvents.next(context);
    }
}
