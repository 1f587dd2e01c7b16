package io.nvmf4j.core.trace;

import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.TransportType;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;

/** Records a listener's connections. Each wrapper runs on the thread of the object that it wraps. */
record TracedAcceptor(Acceptor delegate, TraceRing ring, TransportType transport, InetSocketAddress address)
        implements Acceptor {
    @Override
    public Decision admit(Request request) {
        QueueTrace trace = new QueueTrace(
                ring, transport, request.remote(), request.local(), request.queueId(), request.entries());
        trace.note("opening " + trace);
        return switch (delegate.admit(request)) {
            case Admitted queue ->
                new Admitted(
                        queue.owner(),
                        queue.pool(),
                        queue.entries(),
                        queue.inCapsuleBytes(),
                        queue.counters(),
                        new TracedHandler(queue.handler(), trace));
            case Refused refused -> {
                trace.note("refused: " + refused.reason());
                yield refused;
            }
        };
    }

    @Override
    public void onRejected(InetSocketAddress remote, String reason) {
        new QueueTrace(ring, transport, remote, address, 0, 0).note("refused: " + reason);
        delegate.onRejected(remote, reason);
    }

    @Override
    public void onDeviceFull(Request request) {
        delegate.onDeviceFull(request);
    }

    @Override
    public void onListenerLost(String reason) {
        new QueueTrace(ring, transport, address, address, 0, 0).note("lost the listener: " + reason);
        delegate.onListenerLost(reason);
    }

    private record TracedHandler(TargetQueue.Handler delegate, QueueTrace trace) implements TargetQueue.Handler {
        @Override
        public void onOpened(TargetQueue queue) {
            delegate.onOpened(new TracedQueue(queue, trace));
        }

        @Override
        public void onOpenFailed(String reason) {
            trace.noteEnd("cannot open: " + reason);
            delegate.onOpenFailed(reason);
        }

        @Override
        public void onCommand(Slot slot) {
            trace.command(slot);
            noteNames(slot);
            delegate.onCommand(slot);
        }

        @Override
        public void onFetched(Slot slot) {
            noteNames(slot);
            delegate.onFetched(slot);
        }

        @Override
        public void onSent(Slot slot) {
            delegate.onSent(slot);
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

        /** After a failed transfer, the buffer may still hold another command's data. */
        private void noteNames(Slot slot) {
            if (slot.transportStatus == Status.SUCCESS) {
                trace.noteNames(slot);
            }
        }
    }

    private record TracedQueue(TargetQueue delegate, QueueTrace trace) implements TargetQueue {
        @Override
        public int slotCount() {
            return delegate.slotCount();
        }

        @Override
        public void fetch(Slot slot) {
            delegate.fetch(slot);
        }

        @Override
        public void respond(Slot slot, boolean withData) {
            if (!trace.hasEnded()) {
                trace.response(slot);
            }
            delegate.respond(slot, withData);
        }

        @Override
        public void disconnect() {
            trace.noteEnd("closed by the target");
            delegate.disconnect();
        }

        @Override
        public CompletableFuture<Void> destroy() {
            return delegate.destroy();
        }
    }
}
