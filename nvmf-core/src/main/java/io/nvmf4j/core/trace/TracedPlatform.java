package io.nvmf4j.core.trace;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.TransportType;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.random.RandomGenerator;

/** A platform whose transports record what crosses the seam. Without a trace, none of this package is in the way. */
record TracedPlatform(Platform plain, TraceRing ring) implements Platform {
    @Override
    public Reactor startControlReactor(String name) throws IOException {
        return plain.startControlReactor(name);
    }

    @Override
    public Reactor startDataReactor(String name) throws IOException {
        return plain.startDataReactor(name);
    }

    @Override
    public Reactor newReactor(String name) throws IOException {
        return plain.newReactor(name);
    }

    @Override
    public Executor blocking() {
        return plain.blocking();
    }

    @Override
    public RandomGenerator random() {
        return plain.random();
    }

    @Override
    public LockedMemory lockedMemory() {
        return plain.lockedMemory();
    }

    @Override
    public MemoryLimits memory() {
        return plain.memory();
    }

    @Override
    public InetAddress resolve(String host) throws IOException {
        return plain.resolve(host);
    }

    @Override
    public Transport transport(TransportType type) throws IOException {
        return new TracedTransport(plain.transport(type), ring);
    }

    private record TracedTransport(Transport plain, TraceRing ring) implements Transport {
        @Override
        public TransportType type() {
            return plain.type();
        }

        @Override
        public boolean pinsMemory() {
            return plain.pinsMemory();
        }

        @Override
        public long pinnedBytesPerTargetQueue(int entries, int inCapsuleBytes) {
            return plain.pinnedBytesPerTargetQueue(entries, inCapsuleBytes);
        }

        @Override
        public long nativeBytesPerTargetQueue(int entries, int inCapsuleBytes) {
            return plain.nativeBytesPerTargetQueue(entries, inCapsuleBytes);
        }

        @Override
        public List<RdmaDeviceInfo> adapters() throws IOException {
            return plain.adapters();
        }

        @Override
        public TransportListener listen(
                Platform platform, Reactor control, InetSocketAddress address, Acceptor acceptor) throws IOException {
            return plain.listen(platform, control, address, new TracedAcceptor(acceptor, ring, type(), address));
        }

        @Override
        public HostSession openSession(Platform platform, Reactor control, HostSession.Settings settings) {
            return new TracedSession(plain.openSession(platform, control, settings), ring, type(), settings);
        }
    }
}
