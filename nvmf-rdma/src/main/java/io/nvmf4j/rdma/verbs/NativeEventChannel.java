package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.generated.rdma_cm_event;
import io.nvmf4j.rdma.generated.rdma_cm_id;
import io.nvmf4j.rdma.generated.rdma_conn_param;
import io.nvmf4j.rdma.generated.rdma_event_channel;
import io.nvmf4j.rdma.generated.rdma_functions;
import io.nvmf4j.rdma.generated.rdma_h;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** An {@code rdma_event_channel}. Thread-safe. */
final class NativeEventChannel implements EventChannel {
    private static final Map<Integer, CmEvent.Type> TYPES = Map.ofEntries(
            Map.entry(rdma_h.RDMA_CM_EVENT_ADDR_RESOLVED(), CmEvent.Type.ADDRESS_RESOLVED),
            Map.entry(rdma_h.RDMA_CM_EVENT_ADDR_ERROR(), CmEvent.Type.ADDRESS_ERROR),
            Map.entry(rdma_h.RDMA_CM_EVENT_ROUTE_RESOLVED(), CmEvent.Type.ROUTE_RESOLVED),
            Map.entry(rdma_h.RDMA_CM_EVENT_ROUTE_ERROR(), CmEvent.Type.ROUTE_ERROR),
            Map.entry(rdma_h.RDMA_CM_EVENT_CONNECT_REQUEST(), CmEvent.Type.CONNECT_REQUEST),
            Map.entry(rdma_h.RDMA_CM_EVENT_CONNECT_ERROR(), CmEvent.Type.CONNECT_ERROR),
            Map.entry(rdma_h.RDMA_CM_EVENT_UNREACHABLE(), CmEvent.Type.UNREACHABLE),
            Map.entry(rdma_h.RDMA_CM_EVENT_REJECTED(), CmEvent.Type.REJECTED),
            Map.entry(rdma_h.RDMA_CM_EVENT_ESTABLISHED(), CmEvent.Type.ESTABLISHED),
            Map.entry(rdma_h.RDMA_CM_EVENT_DISCONNECTED(), CmEvent.Type.DISCONNECTED),
            Map.entry(rdma_h.RDMA_CM_EVENT_DEVICE_REMOVAL(), CmEvent.Type.DEVICE_REMOVAL),
            Map.entry(rdma_h.RDMA_CM_EVENT_ADDR_CHANGE(), CmEvent.Type.ADDRESS_CHANGE));

    private final MemorySegment channel;
    private final int fd;
    private final Map<Long, NativeCmId> ids = new ConcurrentHashMap<>();
    private boolean closed;

    private NativeEventChannel(MemorySegment channel) {
        this.channel = channel;
        this.fd = rdma_event_channel.fd(channel);
    }

    static EventChannel open() throws IOException {
        NativeEventChannel opened =
                new NativeEventChannel(RdmaLibraries.create("rdma_create_event_channel", rdma_event_channel.sizeof()));
        try {
            RdmaLibraries.makeNonBlocking(opened.fd);
        } catch (IOException e) {
            opened.close();
            throw e;
        }
        return opened;
    }

    @Override
    public int fd() {
        return fd;
    }

    @Override
    public synchronized CmId createId() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(ADDRESS);
            RdmaLibraries.call("rdma_create_id", live(), out, MemorySegment.NULL, rdma_h.RDMA_PS_TCP());
            return adopt(out.get(ADDRESS, 0));
        }
    }

    /**
     * librdmacm may modify an id's queue pair while it reads an event, so detaching a queue pair takes this lock too.
     */
    @Override
    public synchronized @Nullable CmEvent next() throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(ADDRESS);
            while (true) {
                RdmaLibraries.call("rdma_get_cm_event", live(), out);
                MemorySegment event = out.get(ADDRESS, 0).reinterpret(rdma_cm_event.sizeof());
                try {
                    CmEvent copy = copy(event);
                    if (copy != null) {
                        return copy;
                    }
                } finally {
                    rdma_functions.rdma_ack_cm_event(event);
                }
            }
        } catch (ErrnoException e) {
            if (e.errno() == Errno.EAGAIN) {
                return null;
            }
            throw e;
        }
    }

    @Override
    public synchronized void close() {
        if (!ids.isEmpty()) {
            throw new IllegalStateException("the event channel still has ids");
        }
        rdma_functions.rdma_destroy_event_channel(live());
        closed = true;
    }

    /** Call this before the id is destroyed, because the next id may get the same address. */
    void forget(MemorySegment id) {
        ids.remove(id.address());
    }

    private @Nullable CmEvent copy(MemorySegment event) {
        CmEvent.Type type = TYPES.get(rdma_cm_event.event(event));
        MemorySegment pointer = rdma_cm_event.id(event);
        NativeCmId id = type == CmEvent.Type.CONNECT_REQUEST ? adopt(pointer) : ids.get(pointer.address());
        if (type == null || id == null) {
            return null;
        }
        id.noteDevice();
        MemorySegment parameters = rdma_cm_event.param.conn(rdma_cm_event.param(event));
        MemorySegment data = rdma_conn_param.private_data(parameters);
        int length = data.address() == 0 ? 0 : Byte.toUnsignedInt(rdma_conn_param.private_data_len(parameters));
        return new CmEvent(
                type,
                id,
                rdma_cm_event.status(event),
                data.reinterpret(length).toArray(JAVA_BYTE),
                Byte.toUnsignedInt(rdma_conn_param.initiator_depth(parameters)));
    }

    private NativeCmId adopt(MemorySegment pointer) {
        NativeCmId id = new NativeCmId(this, pointer.reinterpret(rdma_cm_id.sizeof()));
        ids.put(pointer.address(), id);
        return id;
    }

    private MemorySegment live() {
        if (closed) {
            throw new IllegalStateException("the event channel is closed");
        }
        return channel;
    }
}
