package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Deadline;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.initiator.internal.controller.HostAuthenticator;
import io.nvmf4j.initiator.internal.controller.HostController;
import io.nvmf4j.initiator.internal.controller.RefusedException;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.chap.MessageCodec;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Sends an I/O queue's Connect command, and authenticates the queue if the target asks. The authentication runs on the
 * control reactor, but only the channel's thread touches the queue and the buffer, and only while connecting. Each
 * queue pair has its own buffer, so that a channel whose thread is busy delays no other.
 */
final class QueuePairHandshake implements HostAuthenticator.Channel {
    private final IoQueuePair queuePair;
    private final IoChannel channel;
    private final HostQueue queue;
    private final HostController controller;
    private final Deadline deadline;
    private @Nullable Region buffer;

    /** Whether a command is outstanding. The channel's thread owns the field. */
    private boolean waitsForTarget;

    /** Completes with the outstanding authentication command's data. The channel's thread owns the field. */
    private @Nullable CompletableFuture<byte[]> answer;

    QueuePairHandshake(IoQueuePair queuePair, IoChannel channel, HostQueue queue) {
        this.queuePair = queuePair;
        this.channel = channel;
        this.queue = queue;
        this.controller = queuePair.association.controller;
        this.deadline = new Deadline(
                channel.reactor,
                () -> waitsForTarget ? null : HostController.COMPUTING,
                () -> queuePair.close(HostController.noAnswer(controller.options.connectTimeout())),
                queuePair::close);
    }

    void sendConnect(int entries) {
        Slot slot = queue.slot(0);
        Fabrics.connect(slot.command, queuePair.queueId, entries, 0, true);
        slot.data.set(controller.region, HostController.IO_CONNECT_OFFSET, ConnectData.BYTES);
        deadline.start(controller.options.connectTimeout());
        waitsForTarget = true;
        queue.send(slot);
    }

    /** On the channel's thread: the queue pair has become ready, or is closed. */
    void end() {
        deadline.cancel();
    }

    /** On the channel's thread. In the end, the queue pair either becomes ready or is closed. */
    void onResponse(Slot slot) {
        CompletableFuture<byte[]> waiting = answer;
        answer = null;
        waitsForTarget = false;
        int status = slot.completion.status();
        if (waiting == null) {
            onConnectResponse(slot.completion);
        } else if (Status.isSuccess(status)) {
            byte[] data = slot.data.slice().toArray(Wire.U8);
            channel.control.execute(() -> waiting.complete(data));
        } else {
            channel.control.execute(() -> waiting.completeExceptionally(RefusedException.ofStatus(status)));
        }
    }

    @Override
    public CompletableFuture<byte[]> authenticate(int type, byte[] content) {
        Region region = Objects.requireNonNull(buffer);
        CompletableFuture<byte[]> result = new CompletableFuture<>();
        whileConnecting(() -> {
            answer = result;
            waitsForTarget = true;
            Slot slot = queue.slot(0);
            Fabrics.authentication(slot.command, type, content.length);
            slot.data.set(region, 0, content.length).slice().copyFrom(MemorySegment.ofArray(content));
            queue.send(slot);
        });
        return result;
    }

    private void onConnectResponse(Completion response) {
        if (!Status.isSuccess(response.status())) {
            queuePair.close(
                    RefusedException.ofConnect(response, queuePair.queueId, controller.nqn, controller.options));
        } else if ((response.result() & Fabrics.AUTHENTICATION_REQUIRED) == 0) {
            queuePair.becomeReady();
        } else {
            channel.control.execute(
                    () -> Futures.when(Futures.attempt(this::startAuthentication), this::onAuthenticated));
        }
    }

    private void onAuthenticated(@Nullable Throwable failure) {
        whileConnecting(
                failure == null
                        ? queuePair::becomeReady
                        : () -> queuePair.close(new IOException(Futures.message(failure), failure)));
    }

    private CompletableFuture<Void> startAuthentication() throws IOException {
        if (controller.isClosing()) {
            throw new IOException("the connection was closed");
        }
        Region region = Region.allocate(MessageCodec.BUFFER_BYTES);
        buffer = region;
        CompletableFuture<Void> registered = controller.register(region);
        // A queue pair that fails may have a command outstanding until it has ended.
        CompletableFuture<Void> unused = queuePair.connected.exceptionallyCompose(_ -> queuePair.ended);
        Futures.detach(unused.thenCompose(_ -> Futures.ended(registered))
                .thenCompose(_ -> controller.unregister(region))
                .thenRun(region::free));
        return registered.thenCompose(_ -> new HostAuthenticator(controller, queuePair.queueId, this).run());
    }

    private void whileConnecting(Runnable step) {
        channel.post(() -> {
            if (queuePair.isConnecting()) {
                step.run();
            }
        });
    }
}
