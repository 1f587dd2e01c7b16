package io.nvmf4j.tcp;

import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Platform;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.tcp.socket.KernelSockets;
import io.nvmf4j.tcp.socket.Sockets;
import java.io.IOException;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** NVMe/TCP. It starts no thread and reads no clock: all its work runs on the reactors that it is given. */
public final class TcpTransport implements Transport {
    private final Sockets sockets;

    public TcpTransport() {
        this(new KernelSockets());
    }

    /** The reactors' selectors must know these sockets' descriptors. */
    public TcpTransport(Sockets sockets) {
        this.sockets = sockets;
    }

    @Override
    public TransportType type() {
        return TransportType.TCP;
    }

    @Override
    public boolean pinsMemory() {
        return false;
    }

    @Override
    public TargetCosts targetCosts(@Nullable RdmaDeviceInfo device, RdmaSettings settings, LockedMemory budget) {
        return (entries, _, inCapsuleBytes) -> new TargetCosts.Memory(
                0, (long) entries * TcpTargetQueue.bufferBytes(inCapsuleBytes) + PduSender.regionBytes(entries));
    }

    @Override
    public long pinnedBytesPerHostQueue(int entries, LockedMemory budget) {
        return 0;
    }

    @Override
    public TransportListener listen(
            Platform platform, Reactor control, TransportListener.Settings settings, Acceptor acceptor)
            throws IOException {
        InetSocketAddress address = settings.address();
        try {
            TcpListener listener =
                    new TcpListener(control, sockets.listen(address, settings.typeOfService()), acceptor);
            control.execute(listener::start);
            return listener;
        } catch (ErrnoException e) {
            String message =
                    "cannot listen on " + TcpErrors.address(address) + ": " + TcpErrors.listenFailure(e.errno());
            throw Transport.listenFailure(message, e.errno(), e);
        }
    }

    @Override
    public HostSession openSession(Platform platform, Reactor control, HostSession.Settings settings) {
        return new TcpSession(sockets, control, settings);
    }
}
