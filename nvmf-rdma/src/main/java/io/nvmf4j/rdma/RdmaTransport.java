package io.nvmf4j.rdma;

import io.nvmf4j.core.diagnosis.Adapter;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Listener;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.TransportType;
import io.nvmf4j.rdma.verbs.Verbs;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;

/** NVMe/RDMA, with one reliable-connected queue pair for each NVMe queue. Thread-safe. */
public final class RdmaTransport implements Transport {
    private final Verbs verbs;
    private final CompletionPollers pollers = new CompletionPollers();
    private final TargetMemory targetMemory = new TargetMemory();

    /** On the system's libraries, which load at the first listen or connect. */
    public RdmaTransport() {
        this(Verbs.system());
    }

    public RdmaTransport(Verbs verbs) {
        this.verbs = verbs;
    }

    @Override
    public TransportType type() {
        return TransportType.RDMA;
    }

    @Override
    public boolean pinsMemory() {
        return true;
    }

    @Override
    public long pinnedBytesPerTargetQueue(int entries, int inCapsuleBytes) {
        return QueueShape.ofTarget(entries, inCapsuleBytes).pinnedBytes();
    }

    /** The work requests count twice, since the driver keeps its own ring of them. */
    @Override
    public long nativeBytesPerTargetQueue(int entries, int inCapsuleBytes) {
        QueueShape shape = QueueShape.ofTarget(entries, inCapsuleBytes);
        return shape.pinnedBytes() + 2 * (SendQueue.requestBytes(shape) + ReceiveQueue.requestBytes(shape));
    }

    @Override
    public List<Adapter> adapters() throws IOException {
        return Examiner.adapters(verbs);
    }

    @Override
    public Listener listen(Platform platform, Reactor control, InetSocketAddress address, Acceptor acceptor)
            throws IOException {
        return RdmaListener.open(new Context(verbs, platform, control, pollers), targetMemory, address, acceptor);
    }

    @Override
    public HostSession openSession(Platform platform, Reactor control, HostSession.Settings settings) {
        return new RdmaSession(new Context(verbs, platform, control, pollers), settings);
    }
}
