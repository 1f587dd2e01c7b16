package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.os.SockAddr;
import io.nvmf4j.rdma.generated.ibv_qp_cap;
import io.nvmf4j.rdma.generated.ibv_qp_init_attr;
import io.nvmf4j.rdma.generated.rdma_addr;
import io.nvmf4j.rdma.generated.rdma_cm_id;
import io.nvmf4j.rdma.generated.rdma_conn_param;
import io.nvmf4j.rdma.generated.rdma_functions;
import io.nvmf4j.rdma.generated.rdma_h;
import io.nvmf4j.rdma.generated.rdma_route;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** An {@code rdma_cm_id}. One thread at a time calls it. */
final class NativeCmId implements CmId {
    private static final int BACKLOG = 1024;

    /** The maximum retry count for lost packets. As the RNR retry count, 7 means no limit. */
    private static final byte RETRIES = 7;

    private final NativeEventChannel channel;
    private final MemorySegment id;
    private @Nullable RdmaDevice device;
    private volatile @Nullable String deviceName;
    private boolean closed;

    NativeCmId(NativeEventChannel channel, MemorySegment id) {
        this.channel = channel;
        this.id = id;
    }

    @Override
    public void listen(InetSocketAddress address) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            if (address.getAddress() instanceof Inet6Address) {
                setOption(rdma_h.RDMA_OPTION_ID_AFONLY(), arena.allocateFrom(JAVA_INT, 1));
            }
            RdmaLibraries.call("rdma_bind_addr", live(), SockAddr.encode(arena, address));
            RdmaLibraries.call("rdma_listen", id, BACKLOG);
        }
        noteDevice();
    }

    @Override
    public void bind(InetAddress address) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            RdmaLibraries.call("rdma_bind_addr", live(), SockAddr.encode(arena, new InetSocketAddress(address, 0)));
        }
        noteDevice();
    }

    @Override
    public void typeOfService(int value) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            setOption(rdma_h.RDMA_OPTION_ID_TOS(), arena.allocateFrom(JAVA_BYTE, (byte) value));
        }
    }

    @Override
    public void ackTimeout(int exponent) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            setOption(rdma_h.RDMA_OPTION_ID_ACK_TIMEOUT(), arena.allocateFrom(JAVA_BYTE, (byte) exponent));
        }
    }

    @Override
    public void resolveAddress(@Nullable InetAddress source, InetSocketAddress target, int timeoutMillis)
            throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment from =
                    source == null ? MemorySegment.NULL : SockAddr.encode(arena, new InetSocketAddress(source, 0));
            RdmaLibraries.call("rdma_resolve_addr", live(), from, SockAddr.encode(arena, target), timeoutMillis);
        }
    }

    @Override
    public void resolveRoute(int timeoutMillis) throws IOException {
        RdmaLibraries.call("rdma_resolve_route", live(), timeoutMillis);
    }

    @Override
    public InetSocketAddress localAddress() {
        return SockAddr.decode(rdma_addr.src_storage(rdma_route.addr(rdma_cm_id.route(live()))));
    }

    @Override
    public InetSocketAddress remoteAddress() {
        return SockAddr.decode(rdma_addr.dst_storage(rdma_route.addr(rdma_cm_id.route(live()))));
    }

    @Override
    public RdmaDevice device() throws IOException {
        if (!hasDevice()) {
            throw new ErrnoException("finding the connection's device", Errno.ENODEV);
        }
        if (device == null) {
            device = NativeDevice.retain(rdma_cm_id.verbs(id));
        }
        return device;
    }

    @Override
    public @Nullable String deviceName() {
        return deviceName;
    }

    @Override
    public int port() {
        return Byte.toUnsignedInt(rdma_cm_id.port_num(live()));
    }

    @Override
    public @Nullable Path verbsNode() {
        return hasDevice() ? NativeDevice.verbsNode(rdma_cm_id.verbs(id)) : null;
    }

    @Override
    public RcQueuePair createQueuePair(
            ProtectionDomain domain,
            CompletionQueue completions,
            @Nullable SharedReceiveQueue receives,
            RcQueuePair.Sizes sizes)
            throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment attributes = ibv_qp_init_attr.allocate(arena);
            MemorySegment queue = ((NativeCompletionQueue) completions).pointer();
            ibv_qp_init_attr.send_cq(attributes, queue);
            ibv_qp_init_attr.recv_cq(attributes, queue);
            if (receives != null) {
                ibv_qp_init_attr.srq(attributes, ((NativeSharedReceiveQueue) receives).pointer());
            }
            ibv_qp_init_attr.qp_type(attributes, rdma_h.IBV_QPT_RC());
            MemorySegment capacity = ibv_qp_init_attr.cap(attributes);
            ibv_qp_cap.max_send_wr(capacity, sizes.sends());
            ibv_qp_cap.max_recv_wr(capacity, receives == null ? sizes.receives() : 0);
            ibv_qp_cap.max_send_sge(capacity, sizes.sendSges());
            ibv_qp_cap.max_recv_sge(capacity, receives == null ? sizes.receiveSges() : 0);
            ibv_qp_cap.max_inline_data(capacity, sizes.inlineBytes());
            RdmaLibraries.call("rdma_create_qp", live(), ((NativeProtectionDomain) domain).pointer(), attributes);
            var granted = new RcQueuePair.Sizes(
                    ibv_qp_cap.max_send_wr(capacity),
                    ibv_qp_cap.max_recv_wr(capacity),
                    ibv_qp_cap.max_send_sge(capacity),
                    ibv_qp_cap.max_recv_sge(capacity),
                    ibv_qp_cap.max_inline_data(capacity));
            return new NativeQueuePair(this, rdma_cm_id.qp(id), NativeDevice.operations(rdma_cm_id.verbs(id)), granted);
        }
    }

    @Override
    public void connect(byte[] privateData, int responderResources) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment parameters = parameters(arena, privateData);
            rdma_conn_param.responder_resources(parameters, depth(responderResources));
            RdmaLibraries.call("rdma_connect", live(), parameters);
        }
    }

    @Override
    public void accept(byte[] privateData, int initiatorDepth) throws IOException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment parameters = parameters(arena, privateData);
            rdma_conn_param.initiator_depth(parameters, depth(initiatorDepth));
            RdmaLibraries.call("rdma_accept", live(), parameters);
        }
    }

    @Override
    public void reject(byte[] privateData) {
        try (Arena arena = Arena.ofConfined()) {
            rdma_functions.rdma_reject(live(), arena.allocateFrom(JAVA_BYTE, privateData), (byte) privateData.length);
        }
    }

    @Override
    public void notifyEstablished() {
        rdma_functions.rdma_notify(live(), rdma_h.IBV_EVENT_COMM_EST());
    }

    @Override
    public void disconnect() {
        if (hasDevice()) { // librdmacm does not check the device pointer for null.
            rdma_functions.rdma_disconnect(id);
        }
    }

    @Override
    public void close() {
        if (rdma_cm_id.qp(live()).address() != 0) {
            throw new IllegalStateException("the connection id still has its queue pair");
        }
        closed = true;
        channel.forget(id);
        if (device != null) {
            NativeDevice.release(rdma_cm_id.verbs(id));
        }
        rdma_functions.rdma_destroy_id(id);
    }

    /**
     * Clears the id's queue pair, for a direct {@code ibv_destroy_qp}. {@code rdma_destroy_qp} would hide a failure.
     */
    void detachQueuePair() {
        synchronized (channel) {
            rdma_cm_id.qp(live(), MemorySegment.NULL);
        }
    }

    /** Call it after a call or an event that may have chosen the device. An unacknowledged event keeps the id alive. */
    void noteDevice() {
        MemorySegment context = rdma_cm_id.verbs(id);
        if (deviceName == null && context.address() != 0) {
            deviceName = NativeDevice.name(context);
        }
    }

    private boolean hasDevice() {
        return rdma_cm_id.verbs(live()).address() != 0;
    }

    private void setOption(int name, MemorySegment value) throws IOException {
        RdmaLibraries.call("rdma_set_option", live(), rdma_h.RDMA_OPTION_ID(), name, value, value.byteSize());
    }

    /** The field is one byte, and 255 would ask for the device's maximum. */
    private static byte depth(int reads) {
        return (byte) Math.min(reads, 254);
    }

    private static MemorySegment parameters(Arena arena, byte[] privateData) {
        MemorySegment parameters = rdma_conn_param.allocate(arena);
        rdma_conn_param.private_data(parameters, arena.allocateFrom(JAVA_BYTE, privateData));
        rdma_conn_param.private_data_len(parameters, (byte) privateData.length);
        rdma_conn_param.flow_control(parameters, (byte) 1);
        rdma_conn_param.retry_count(parameters, RETRIES);
        rdma_conn_param.rnr_retry_count(parameters, RETRIES);
        return parameters;
    }

    private MemorySegment live() {
        if (closed) {
            throw new IllegalStateException("the connection id is closed");
        }
        return id;
    }
}
