package io.nvmf4j.core.trace;

import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.fabrics.TransportType;
import java.io.IOException;
import java.net.InetAddress;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** A platform whose transports record every command and response. When tracing is off, nothing is wrapped. */
record TracedPlatform(Platform delegate, TraceRing ring) implements Platform {
    @Override
    public Reactor startControlReactor(String name) throws IOException {
        return delegate.startControlReactor(name);
    }

    @Override
    public Reactor startDataReactor(String name) throws IOException {
        return delegate.startDataReactor(name);
    }

    @Override
    public Reactor startDataReactor(String name, CpuPlacement placement) throws IOException {
        return delegate.startDataReactor(name, placement);
    }

    @Override
    public Reactor newReactor(String name) throws IOException {
        return delegate.newReactor(name);
    }

    @Override
    public Executor blocking() {
        return delegate.blocking();
    }

    @Override
    public RandomGenerator random() {
        return delegate.random();
    }

    @Override
    public LockedMemory lockedMemory() {
        return delegate.lockedMemory();
    }

    @Override
    public MemoryLimits memory() {
        return delegate.memory();
    }

    @Override
    public CpuTopology cpus() {
        return delegate.cpus();
    }

    @Override
    public InetAddress resolve(String host) throws IOException {
        return delegate.resolve(host);
    }

    @Override
    public Transport transport(TransportType type) throws IOException {
        return new TracedTransport(delegate.transport(type), ring);
    }

    private record TracedTransport(Transport delegate, TraceRing ring) implements Transport {
        @Override
        public TransportType type() {
            return delegate.type();
        }

        @Override
        public boolean pinsMemory() {
            return delegate.pinsMemory();
        }

        @Override
        public TargetCosts targetCosts(@Nullable RdmaDeviceInfo device, RdmaSettings settings, LockedMemory budget) {
            return delegate.targetCosts(device, settings, budget);
        }

        @Override
        public List<RdmaDeviceInfo> adapters() throws IOException {
            return delegate.adapters();
        }

        @Override
        public Optional<RdmaSysfs> sysfs() {
            return delegate.sysfs();
        }

        @Override
        public long pinnedBytesPerHostQueue(int entries, LockedMemory budget) {
            return delegate.pinnedBytesPerHostQueue(entries, budget);
        }

        @Override
        public TransportListener listen(
                Platform platform, Reactor control, TransportListener.Settings settings, Acceptor acceptor)
                throws IOException {
            return delegate.listen(
                    platform, control, settings, new TracedAcceptor(acceptor, ring, type(), settings.address()));
        }

        @Override
        public HostSession openSession(Platform platform, Reactor control, HostSession.Settings settings) {
            return new TracedSession(delegate.openSession(platform, control, settings), ring, type(), settings);
        }
    }
}
