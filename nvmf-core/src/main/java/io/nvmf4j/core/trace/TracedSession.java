package io.nvmf4j.core.trace;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.TransportType;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicInteger;

/** Records a controller's connections. Each part runs on the thread of what it wraps. */
record TracedSession(HostSession plain, TraceRing ring, TransportType transport, HostSession.Settings settings)
        implements HostSession {
    /** The seam does not show a host its own port, so a count tells its queues apart. */
    private static final AtomicInteger QUEUES = new AtomicInteger();

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // Its outcome goes to the caller unwrapped, after the note.
    public CompletableFuture<Void> connect(QueueSettings queue, Reactor owner, HostQueue.Handler handler) {
        QueueTrace flow =
                new QueueTrace(ring, transport, nextSource(), settings.target(), queue.queueId(), queue.entries());
        flow.note("opening " + flow);
        CompletableFuture<Void> connected = new CompletableFuture<>();
        plain.connect(queue, owner, new Tap(handler, flow)).whenComplete((_, failure) -> {
            if (failure == null) {
                connected.complete(null);
            } else {
                Throwable cause = failure.getCause();
                flow.note("cannot open: "
                        + (failure instanceof CompletionException && cause != null ? cause : failure).getMessage());
                connected.completeExceptionally(failure);
            }
        });
        return connected;
    }

    @Override
    public CompletableFuture<Void> register(Region region) {
        return plain.register(region);
    }

    @Override
    public CompletableFuture<Void> unregister(Region region) {
        return plain.unregister(region);
    }

    @Override
    public CompletableFuture<Void> close() {
        return plain.close();
    }

    private InetSocketAddress nextSource() {
        InetAddress source = settings.source();
        String unspecified = settings.target().getAddress() instanceof Inet4Address ? "0.0.0.0" : "::";
        return new InetSocketAddress(
                source != null ? source : InetAddress.ofLiteral(unspecified),
                1 + Math.floorMod(QUEUES.getAndIncrement(), 0xFFFF));
    }

    private static final class Tap implements HostQueue.Handler {
        private final HostQueue.Handler plain;
        private final QueueTrace flow;
        private boolean ended;

        Tap(HostQueue.Handler plain, QueueTrace flow) {
            this.plain = plain;
            this.flow = flow;
        }

        @Override
        public void onOpened(HostQueue queue) {
            plain.onOpened(new Queue(queue, this));
        }

        @Override
        public void onResponse(Slot slot) {
            flow.response(slot);
            plain.onResponse(slot);
        }

        @Override
        public void onDisconnected(String reason) {
            end("disconnected: " + reason);
            plain.onDisconnected(reason);
        }

        @Override
        public void onDrained() {
            plain.onDrained();
        }

        private void end(String note) {
            if (!ended) {
                ended = true;
                flow.note(note);
            }
        }
    }

    private record Queue(HostQueue plain, Tap tap) implements HostQueue {
        @Override
        public int slotCount() {
            return plain.slotCount();
        }

        @Override
        public Slot slot(int index) {
            return plain.slot(index);
        }

        /** It records afterwards, once the transport has filled in the id and the SGL. */
        @Override
        public void send(Slot slot) {
            plain.send(slot);
            if (!tap.ended) {
                tap.flow.command(slot);
                tap.flow.noteNames(slot);
            }
        }

        @Override
        public void disconnect() {
            tap.end("closed by the host");
            plain.disconnect();
        }

        @Override
        public void destroy() {
            plain.destroy();
        }
    }
}
