package io.nvmf4j.rdma.verbs;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.generated.ibv_async_event;
import io.nvmf4j.rdma.generated.ibv_context;
import io.nvmf4j.rdma.generated.rdma_functions;
import io.nvmf4j.rdma.generated.rdma_h;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Reads a device's asynchronous events. An event names its object by an address, which the next object may get. So the
 * object is looked up before the event is acknowledged, since it cannot be destroyed until then. Thread-safe.
 */
final class NativeAsyncEvents {
    private static final Map<Integer, DeviceEvent.Type> TYPES = Map.ofEntries(
            Map.entry(rdma_h.IBV_EVENT_QP_FATAL(), DeviceEvent.Type.QP_FATAL),
            Map.entry(rdma_h.IBV_EVENT_QP_REQ_ERR(), DeviceEvent.Type.QP_REQ_ERR),
            Map.entry(rdma_h.IBV_EVENT_QP_ACCESS_ERR(), DeviceEvent.Type.QP_ACCESS_ERR),
            Map.entry(rdma_h.IBV_EVENT_QP_LAST_WQE_REACHED(), DeviceEvent.Type.QP_LAST_WQE_REACHED),
            Map.entry(rdma_h.IBV_EVENT_COMM_EST(), DeviceEvent.Type.COMM_EST),
            Map.entry(rdma_h.IBV_EVENT_CQ_ERR(), DeviceEvent.Type.CQ_ERR),
            Map.entry(rdma_h.IBV_EVENT_SRQ_ERR(), DeviceEvent.Type.SRQ_ERR),
            Map.entry(rdma_h.IBV_EVENT_DEVICE_FATAL(), DeviceEvent.Type.DEVICE_FATAL),
            Map.entry(rdma_h.IBV_EVENT_PORT_ACTIVE(), DeviceEvent.Type.PORT_ACTIVE),
            Map.entry(rdma_h.IBV_EVENT_PORT_ERR(), DeviceEvent.Type.PORT_ERR),
            Map.entry(rdma_h.IBV_EVENT_LID_CHANGE(), DeviceEvent.Type.LID_CHANGE),
            Map.entry(rdma_h.IBV_EVENT_PKEY_CHANGE(), DeviceEvent.Type.PKEY_CHANGE),
            Map.entry(rdma_h.IBV_EVENT_SM_CHANGE(), DeviceEvent.Type.SM_CHANGE),
            Map.entry(rdma_h.IBV_EVENT_GID_CHANGE(), DeviceEvent.Type.GID_CHANGE));

    private static final Map<Long, Object> OBJECTS = new ConcurrentHashMap<>();

    private NativeAsyncEvents() {}

    static void add(long address, Object object) {
        OBJECTS.put(address, object);
    }

    /** Call this before the object is destroyed. */
    static void remove(long address) {
        OBJECTS.remove(address);
    }

    static @Nullable DeviceEvent next(MemorySegment context) throws IOException {
        RdmaLibraries.makeNonBlocking(ibv_context.async_fd(context));
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment event = ibv_async_event.allocate(arena);
            while (true) {
                RdmaLibraries.call("ibv_get_async_event", context, event);
                try {
                    DeviceEvent.Type type = TYPES.get(ibv_async_event.event_type(event));
                    if (type != null) {
                        return copy(type, ibv_async_event.element(event));
                    }
                } finally {
                    rdma_functions.ibv_ack_async_event(event);
                }
            }
        } catch (ErrnoException e) {
            if (e.errno() == Errno.EAGAIN) {
                return null;
            }
            throw e;
        }
    }

    private static DeviceEvent copy(DeviceEvent.Type type, MemorySegment element) {
        return switch (type) {
            case QP_FATAL, QP_REQ_ERR, QP_ACCESS_ERR, QP_LAST_WQE_REACHED, COMM_EST, CQ_ERR, SRQ_ERR ->
                new DeviceEvent(
                        type, OBJECTS.get(ibv_async_event.element.qp(element).address()), 0);
            case PORT_ACTIVE, PORT_ERR, LID_CHANGE, PKEY_CHANGE, SM_CHANGE, GID_CHANGE ->
                new DeviceEvent(type, null, ibv_async_event.element.port_num(element));
            case DEVICE_FATAL -> new DeviceEvent(type, null, 0);
        };
    }
}
