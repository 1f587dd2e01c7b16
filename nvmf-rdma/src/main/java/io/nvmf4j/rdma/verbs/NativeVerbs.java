package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.rdma.generated.ibv_device_attr;
import io.nvmf4j.rdma.generated.ibv_port_attr;
import io.nvmf4j.rdma.generated.rdma_functions;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/** libibverbs and librdmacm, which load at the first call. Thread-safe. */
public final class NativeVerbs implements Verbs {
    @Override
    public EventChannel openChannel() throws IOException {
        RdmaLibraries.load();
        return NativeEventChannel.open();
    }

    @Override
    public Optional<RdmaSysfs> sysfs() {
        return Optional.of(RdmaSysfs.SYSTEM);
    }

    @Override
    public List<RdmaDeviceInfo> describeDevices() throws IOException {
        RdmaLibraries.load();
        List<RdmaDeviceInfo> found = new ArrayList<>();
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment count = arena.allocate(JAVA_INT);
            MemorySegment list = rdma_functions.ibv_get_device_list(count);
            if (list.address() == 0) { // The kernel has no RDMA at all.
                return found;
            }
            try {
                MemorySegment devices = list.reinterpret(count.get(JAVA_INT, 0) * ADDRESS.byteSize());
                for (int i = 0; i < count.get(JAVA_INT, 0); i++) {
                    MemorySegment context = rdma_functions.ibv_open_device(devices.getAtIndex(ADDRESS, i));
                    if (context.address() != 0) {
                        try {
                            found.add(describe(context, arena));
                        } finally {
                            rdma_functions.ibv_close_device(context);
                        }
                    }
                }
            } finally {
                rdma_functions.ibv_free_device_list(list);
            }
        }
        return found;
    }

    private static RdmaDeviceInfo describe(MemorySegment context, Arena arena) throws IOException {
        RdmaDevice device = NativeDevice.query(context);
        MemorySegment attributes = ibv_device_attr.allocate(arena);
        RdmaLibraries.check("ibv_query_device", rdma_functions.ibv_query_device(context, attributes));
        Map<Integer, Integer> mtuBytes = new TreeMap<>();
        for (int port = 1; port <= Byte.toUnsignedInt(ibv_device_attr.phys_port_cnt(attributes)); port++) {
            MemorySegment state = ibv_port_attr.allocate(arena);
            if (rdma_functions.ibv_query_port(context, (byte) port, state) == 0) {
                mtuBytes.put(port, 128 << ibv_port_attr.active_mtu(state));
            }
        }
        RdmaDevice.Limits limits = device.limits();
        return new RdmaDeviceInfo(
                device.name(),
                ibv_device_attr.max_qp(attributes),
                ibv_device_attr.max_cq(attributes),
                limits.completions(),
                ibv_device_attr.max_mr(attributes),
                limits.maxQueueEntries(),
                limits.maxSges(),
                limits.initiatorDepth(),
                limits.iwarp(),
                limits.vendorId(),
                limits.domains(),
                limits.sharedReceives(),
                limits.sharedReceiveSges(),
                mtuBytes,
                lacks(limits));
    }

    private static List<String> lacks(RdmaDevice.Limits limits) {
        List<String> lacks = new ArrayList<>();
        if (limits.maxSges() < 2) {
            lacks.add("scattering a receive, so a target takes no data in capsules");
        }
        if (limits.initiatorDepth() == 0) {
            lacks.add("issuing RDMA READs, so a target cannot use it");
        }
        if (limits.responderResources() == 0) {
            lacks.add("answering RDMA READs, so a host cannot use it");
        }
        return lacks;
    }
}
