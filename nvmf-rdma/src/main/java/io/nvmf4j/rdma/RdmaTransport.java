package io.nvmf4j.rdma;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.rdma.host.RdmaSession;
import io.nvmf4j.rdma.queue.OpenDevices;
import io.nvmf4j.rdma.queue.QueuePairLayout;
import io.nvmf4j.rdma.queue.TransportContext;
import io.nvmf4j.rdma.target.RdmaListener;
import io.nvmf4j.rdma.target.RdmaTargetCosts;
import io.nvmf4j.rdma.target.TargetMemory;
import io.nvmf4j.rdma.verbs.NativeVerbs;
import io.nvmf4j.rdma.verbs.Verbs;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** NVMe/RDMA, with one reliable-connected queue pair for each NVMe queue. Thread-safe. */
public final class RdmaTransport implements Transport {
    private final Verbs verbs;
    private final OpenDevices devices = new OpenDevices();
    private final TargetMemory targetMemory = new TargetMemory();

    /** Uses libibverbs and librdmacm, which load at the first listen or connect. */
    public RdmaTransport() {
        this(new NativeVerbs());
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
    public TargetCosts targetCosts(@Nullable RdmaDeviceInfo device, RdmaSettings settings, LockedMemory budget) {
        return RdmaTargetCosts.of(device, settings, budget);
    }

    @Override
    public List<RdmaDeviceInfo> adapters() throws IOException {
        return verbs.describeDevices();
    }

    @Override
    public Optional<RdmaSysfs> sysfs() {
        return verbs.sysfs();
    }

    @Override
    public long pinnedBytesPerHostQueue(int entries, LockedMemory budget) {
        return QueuePairLayout.ofHost(entries).mostLockedBytes(budget);
    }

    @Override
    public TransportListener listen(
            Platform platform, Reactor control, TransportListener.Settings settings, Acceptor acceptor)
            throws IOException {
        return RdmaListener.open(
                new TransportContext(verbs, platform, control, settings.rdma(), devices),
                targetMemory,
                settings,
                acceptor);
    }

    @Override
    public HostSession openSession(Platform platform, Reactor control, HostSession.Settings settings) {
        return new RdmaSession(new TransportContext(verbs, platform, control, settings.rdma(), devices), settings);
    }
}
