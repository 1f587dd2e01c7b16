package io.nvmf4j.core.trace;

import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.core.transport.TargetQueue;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.TransportType;
import java.net.InetSocketAddress;
import java.util.concurrent.CompletableFuture;

/** Records a listener's connections. Each part runs on the thread of what it wraps. */
record TracedAcceptor(Acceptor plain, TraceRing ring, TransportType transport, InetSocketAddress address)
        implements Acceptor {
    @Override
    public Decision admit(Request request) {
        QueueTrace flow = new QueueTrace(
                ring, transport, request.remote(), request.local(), request.queueId(), request.entries());
        flow.note("opening " + flow);
        return switch (plain.admit(request)) {
            case Admitted queue ->
                new Admitted(
                        queue.owner(),
                        queue.pool(),
                        queue.entries(),
                        queue.inCapsuleBytes(),
                        new Tap(queue.handler(), flow));
            case Refused refused -> {
                flow.note("refused: " + refused.reason());
                yield refused;
            }
        };
    }

    @Override
    public void onRejected(InetSocketAddress remote, String reason) {
        new QueueTrace(ring, transport, remote, address, 0, 0).note("refused: " + reason);
        plain.onRejected(remote, reason);
    }

    @Override
    public void onListenerLost(String reason) {
        new QueueTrace(ring, transport, address, address, 0, 0).note("lost the listener: " + reason);
        plain.onListenerLost(reason);
    }

    private static final class Tap implements TargetQueue.Handler {
        private final TargetQueue.Handler plain;
        private final QueueTrace flow;
        private boolean ended;

        Tap(TargetQueue.Handler plain, QueueTrace flow) {
            this.plain = plain;
            this.flow = flow;
        }

        @Override
        public void onOpened(TargetQueue queue) {
            plain.onOpened(new Queue(queue, this));
        }

        @Override
        public void onOpenFailed(String reason) {
            end("cannot open: " + reason);
            plain.onOpenFailed(reason);
        }

        @Override
        public void onCommand(Slot slot) {
            flow.command(slot);
            noteNames(slot);
            plain.onCommand(slot);
        }

        @Override
        public void onFetched(Slot slot) {
            noteNames(slot);
            plain.onFetched(slot);
        }

        @Override
        public void onSent(Slot slot) {
            plain.onSent(slot);
        }

        @Override
        public void onDisconnected(String reason, DisconnectKind kind) {
            end("disconnected: " + reason);
            plain.onDisconnected(reason, kind);
        }

        @Override
        public void onDrained() {
            plain.onDrained();
        }

        /** After a failed transfer, the buffer may still hold another command's data. */
        private void noteNames(Slot slot) {
            if (slot.transportStatus == Status.SUCCESS) {
                flow.noteNames(slot);
            }
        }

        private void end(String note) {
            if (!ended) {
                ended = true;
                flow.note(note);
            }
        }
    }

    private record Queue(TargetQueue plain, Tap tap) implements TargetQueue {
        @Override
        public int slotCount() {
            return plain.slotCount();
        }

        @Override
        public void fetch(Slot slot) {
            plain.fetch(slot);
        }

        @Override
        public void respond(Slot slot, boolean withData) {
            if (!tap.ended) {
                tap.flow.response(slot);
            }
            plain.respond(slot, withData);
        }

        @Override
        public void disconnect() {
            tap.end("closed by the target");
            plain.disconnect();
        }

        @Override
        public CompletableFuture<Void> destroy() {
            return plain.destroy();
        }
    }
}
