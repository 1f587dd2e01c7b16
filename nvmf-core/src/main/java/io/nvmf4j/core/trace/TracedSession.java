package io.nvmf4j.core.trace;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.fabrics.TransportType;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;

/** Records a controller's connections. Each wrapper runs on the thread of the object that it wraps. */
record TracedSession(HostSession delegate, TraceRing ring, TransportType transport, HostSession.Settings settings)
        implements HostSession {
    /** A host queue does not expose its local port, so this counter stands in for it. */
    private static final AtomicInteger QUEUES = new AtomicInteger();

    @Override
    public CompletableFuture<Void> connect(QueueSettings queue, Reactor owner, HostQueue.Handler handler) {
        QueueTrace trace =
                new QueueTrace(ring, transport, nextSource(), settings.target(), queue.queueId(), queue.entries());
        trace.note("opening " + trace);
        CompletableFuture<Void> connected = new CompletableFuture<>();
        Futures.when(delegate.connect(queue, owner, new TracedHandler(handler, trace)), failure -> {
            if (failure != null) {
                trace.note("cannot open: " + failure.getMessage());
            }
            Futures.settle(connected, failure);
        });
        return connected;
    }

    @Override
    public CompletableFuture<Void> register(Region region) {
        return delegate.register(region);
    }

    @Override
    public CompletableFuture<Void> registerReadOnly(Region region) {
        return delegate.registerReadOnly(region);
    }

    @Override
    public CompletableFuture<Void> unregister(Region region) {
        return delegate.unregister(region);
    }

    @Override
    public void watchPort(PortListener listener) {
        delegate.watchPort(listener);
    }

    @Override
    public CompletableFuture<Void> close() {
        return delegate.close();
    }

    @Override
    public Optional<RdmaPort> rdmaPort() {
        return delegate.rdmaPort();
    }

    private InetSocketAddress nextSource() {
        InetAddress source = settings.source();
        String unspecified = settings.target().getAddress() instanceof Inet4Address ? "0.0.0.0" : "::";
        return new InetSocketAddress(
                source != null ? source : InetAddress.ofLiteral(unspecified),
                1 + Math.floorMod(QUEUES.getAndIncrement(), 0xFFFF));
    }

    private record TracedHandler(HostQueue.Handler delegate, QueueTrace trace) implements HostQueue.Handler {
        @Override
        public void onOpened(HostQueue queue) {
            delegate.onOpened(new TracedQueue(queue, trace));
        }

        @Override
        public void onResponse(Slot slot) {
            trace.response(slot);
            delegate.onResponse(slot);
        }

        @Override
        public void onDisconnected(String reason, DisconnectKind kind) {
            trace.noteEnd("disconnected: " + reason);
            delegate.onDisconnected(reason, kind);
        }

        @Override
        public void onDrained() {
            delegate.onDrained();
        }
    }

    private record TracedQueue(HostQueue delegate, QueueTrace trace) implements HostQueue {
        @Override
        public int slotCount() {
            return delegate.slotCount();
        }

        @Override
        public Slot slot(int index) {
            return delegate.slot(index);
        }

        /** Records after sending, when the transport has filled in the CID and the SGL. */
        @Override
        public void send(Slot slot) {
            delegate.send(slot);
            if (!trace.hasEnded()) {
                trace.command(slot);
                trace.noteNames(slot);
            }
        }

        @Override
        public void disconnect() {
            trace.noteEnd("closed by the host");
            delegate.disconnect();
        }

        @Override
        public void destroy() {
            delegate.destroy();
        }
    }
}
