package io.nvmf4j.initiator.internal.controller;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.fabrics.Fabrics;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Runs admin commands as futures. The control reactor owns it. Deadlines come from {@link HostController#stage}. */
public final class HostAdminQueue implements HostQueue.Handler, HostAuthenticator.Channel {
    static final int MAX_READ_BYTES = 16 * 1024;

    /** The region has a page for the data of Connect commands, and then the one buffer for all other commands. */
    public static final int REGION_BYTES = Region.PAGE_BYTES + MAX_READ_BYTES;

    private record Exchange(Consumer<Slot> prepare, CompletableFuture<Completion> answer) {}

    /** Completes when the transport's queue is destroyed. */
    final CompletableFuture<Void> ended = new CompletableFuture<>();

    private final Region region;
    private final Consumer<String> onLost;
    private final Queue<Exchange> waiting = new ArrayDeque<>();
    private @Nullable Exchange[] outstanding = new Exchange[0];
    private @Nullable HostQueue queue;
    private @Nullable String endReason;
    private CompletableFuture<Void> bufferFree = Futures.done();

    HostAdminQueue(Region region, Consumer<String> onLost) {
        this.region = region;
        this.onLost = onLost;
    }

    int slotCount() {
        return outstanding.length;
    }

    /** Null until the queue has ended. */
    @Nullable
    String endReason() {
        return endReason;
    }

    /** Runs a command, and gives its completion whatever the status is. */
    CompletableFuture<Completion> exchange(Consumer<Slot> prepare) {
        if (endReason != null) {
            return CompletableFuture.failedFuture(new IOException(endReason));
        }
        Exchange exchange = new Exchange(prepare, new CompletableFuture<>());
        waiting.add(exchange);
        sendWaiting();
        return exchange.answer();
    }

    /** Runs a command without data. An error status becomes a {@link RefusedException}. */
    public CompletableFuture<Long> call(Consumer<Command> build) {
        return exchange(slot -> build.accept(slot.command)).thenCompose(HostAdminQueue::result);
    }

    /** Runs a command that returns data, and gives a copy of the data. */
    CompletableFuture<MemorySegment> read(int lengthBytes, Consumer<Command> build) {
        return transfer(new byte[lengthBytes], build).thenApply(MemorySegment::ofArray);
    }

    CompletableFuture<MemorySegment> readLog(int logId, int nsid, long offsetBytes, int lengthBytes) {
        return read(lengthBytes, command -> Admin.getLog(command, logId, nsid, offsetBytes, lengthBytes, false));
    }

    @Override
    public CompletableFuture<byte[]> authenticate(int type, byte[] data) {
        return transfer(data, command -> Fabrics.authentication(command, type, data.length));
    }

    /** Disconnects, and fails every outstanding, waiting and future command. */
    void end(String reason) {
        if (endReason != null) {
            return;
        }
        endReason = reason;
        List<Exchange> unanswered = new ArrayList<>(waiting);
        Arrays.stream(outstanding).filter(Objects::nonNull).forEach(unanswered::add);
        waiting.clear();
        Arrays.fill(outstanding, null);
        if (queue != null) {
            queue.disconnect();
        }
        unanswered.forEach(exchange -> exchange.answer().completeExceptionally(new IOException(reason)));
    }

    @Override
    public void onOpened(HostQueue opened) {
        queue = opened;
        outstanding = new Exchange[opened.slotCount()];
        if (endReason != null) {
            opened.disconnect();
        }
        sendWaiting();
    }

    @Override
    public void onResponse(Slot slot) {
        Exchange exchange = outstanding[slot.index];
        if (exchange != null) {
            outstanding[slot.index] = null;
            Completion answer = slot.completion;
            Completion copy = new Completion().set(answer.result(), 0, 0, answer.commandId(), answer.status());
            sendWaiting();
            exchange.answer().complete(copy);
        }
    }

    @Override
    public void onDisconnected(String reason, DisconnectKind kind) {
        if (endReason == null) {
            onLost.accept(reason);
            end(reason);
        }
    }

    @Override
    public void onDrained() {
        if (queue != null) {
            queue.destroy();
        }
        Futures.complete(ended);
    }

    /** Commands with data take turns to use the one buffer. Gives what the buffer holds after the command. */
    private CompletableFuture<byte[]> transfer(byte[] content, Consumer<Command> build) {
        MemorySegment buffer = region.segment().asSlice(Region.PAGE_BYTES, content.length);
        CompletableFuture<byte[]> after = bufferFree
                .thenCompose(_ -> exchange(slot -> {
                    buffer.copyFrom(MemorySegment.ofArray(content));
                    build.accept(slot.command);
                    slot.data.set(region, Region.PAGE_BYTES, content.length);
                }))
                .thenCompose(HostAdminQueue::result)
                .thenApply(_ -> buffer.toArray(Wire.U8));
        bufferFree = Futures.ended(after);
        return after;
    }

    private void sendWaiting() {
        for (int i = 0; queue != null && i < outstanding.length && !waiting.isEmpty(); i++) {
            if (outstanding[i] == null) {
                Exchange exchange = waiting.remove();
                outstanding[i] = exchange;
                Slot slot = queue.slot(i);
                slot.data.clear();
                exchange.prepare().accept(slot);
                queue.send(slot);
            }
        }
    }

    private static CompletableFuture<Long> result(Completion completion) {
        return Status.isSuccess(completion.status())
                ? CompletableFuture.completedFuture(completion.result())
                : CompletableFuture.failedFuture(RefusedException.ofStatus(completion.status()));
    }
}
