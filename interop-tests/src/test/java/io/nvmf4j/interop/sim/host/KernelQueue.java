package io.nvmf4j.interop.sim.host;

import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Status;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** One queue of a {@link KernelController}. Its reactor owns it. */
final class KernelQueue implements HostQueue.Handler {
    /** The target answered with an error. */
    static final class Refused extends IOException {
        private static final long serialVersionUID = 1;

        final int status;

        Refused(int status) {
            super(Status.describe(status));
            this.status = status;
        }
    }

    final CompletableFuture<Void> opened = new CompletableFuture<>();

    private final Runnable onLost;
    private final Map<Integer, CompletableFuture<Long>> answers = new TreeMap<>();
    private final CompletableFuture<Void> drained = new CompletableFuture<>();
    private HostQueue queue;
    private boolean ending;

    KernelQueue(Runnable onLost) {
        this.onLost = onLost;
    }

    /** Sends a command, and completes with its result. There must be a free slot. */
    CompletableFuture<Long> send(Consumer<Slot> prepare) {
        if (ending) {
            return CompletableFuture.failedFuture(new IOException("the connection has ended"));
        }
        int index = 0;
        while (answers.containsKey(index)) {
            index++;
        }
        CompletableFuture<Long> answer = new CompletableFuture<>();
        answers.put(index, answer);
        Slot slot = queue.slot(index);
        slot.data.clear();
        prepare.accept(slot);
        queue.send(slot);
        return answer;
    }

    /** Its session must be closed, so that the queue is either open or never will be. */
    CompletableFuture<Void> drained() {
        return queue == null ? CompletableFuture.completedFuture(null) : drained;
    }

    void end() {
        ending = true;
        if (queue != null && !drained.isDone()) {
            queue.disconnect();
        }
    }

    @Override
    public void onOpened(HostQueue open) {
        queue = open;
        if (ending) {
            queue.disconnect();
        }
        opened.complete(null);
    }

    @Override
    public void onResponse(Slot slot) {
        CompletableFuture<Long> answer = answers.remove(slot.index);
        if (Status.isSuccess(slot.completion.status())) {
            answer.complete(slot.completion.result());
        } else {
            answer.completeExceptionally(new Refused(slot.completion.status()));
        }
    }

    @Override
    public void onDisconnected(String reason, DisconnectKind kind) {
        ending = true;
        onLost.run();
    }

    @Override
    public void onDrained() {
        queue.destroy();
        List<CompletableFuture<Long>> unanswered = List.copyOf(answers.values());
        answers.clear();
        drained.complete(null);
        unanswered.forEach(answer -> answer.completeExceptionally(new IOException("the connection has ended")));
    }
}
