package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Polls one completion queue for the queue pairs that share it, and posts their work requests at the end of the turn.
 * The reactor's thread owns it. It is registered with the reactor only while a queue is attached.
 *
 * <p>Each work request carries its queue's tag: a generation in the high bits, and an index into {@code queues} in the
 * low bits. The generation reveals a late completion for a queue that has been detached.
 */
final class CompletionPoller implements Poller {
    /** Smaller than a deep queue, so that the peer works on one batch while this side works on the next. */
    private static final int BATCH = 32;

    private static final int INDEX_BITS = 16;
    private static final int INDEX_MASK = (1 << INDEX_BITS) - 1;

    /**
     * Enough polls to empty the largest completion queue. It bounds the loop while other queue pairs keep filling it.
     */
    private static final int MAX_POLLS_TO_EMPTY = 2048;

    final CompletionQueue completions;
    private final Reactor reactor;
    private final MemorySegment batch = Arena.ofAuto().allocate(BATCH * WorkRequests.COMPLETION_BYTES, 64);
    private final long batchAddress = batch.address();
    private @Nullable RdmaQueue[] queues = new RdmaQueue[4];
    private int[] unflushed = new int[4];
    private int unflushedCount;
    private int attachedCount;
    private int generation;
    private Selector.@Nullable Watch watch;
    private boolean armed;

    CompletionPoller(Reactor reactor, CompletionQueue completions) {
        this.reactor = reactor;
        this.completions = completions;
    }

    /** Returns the queue's tag. */
    int attach(RdmaQueue queue) {
        int index = Arrays.asList(queues).indexOf(null);
        if (index < 0) {
            index = queues.length;
            queues = Arrays.copyOf(queues, 2 * index);
            unflushed = Arrays.copyOf(unflushed, 2 * index);
        }
        queues[index] = queue;
        if (attachedCount++ == 0) {
            reactor.add(Stage.NETWORK, this);
        }
        return ++generation << INDEX_BITS | index;
    }

    /** Watches the completion channel, so that a completion event wakes the reactor. */
    void watch() throws IOException {
        if (watch == null) {
            watch = reactor.watch(completions.fd(), (_, _) -> {
                completions.takeNotification();
                armed = false;
            });
        }
    }

    void detach(int tag) {
        int index = tag & INDEX_MASK;
        queues[index] = null;
        for (int i = 0; i < unflushedCount; i++) {
            if (unflushed[i] == index) {
                unflushed[i] = unflushed[--unflushedCount];
                break;
            }
        }
        if (--attachedCount == 0) {
            reactor.remove(this);
            if (watch != null) {
                watch.cancel();
                watch = null;
            }
        }
    }

    /** Schedules a flush of the queue at the end of the turn. A queue calls this at most once between flushes. */
    void flushLater(int tag) {
        unflushed[unflushedCount++] = tag & INDEX_MASK;
    }

    @Override
    public int poll() {
        if (attachedCount == 0) {
            return 0;
        }
        int count = completions.poll(batchAddress, BATCH);
        if (count < 0) {
            failAll("the RDMA device's completion queue failed", DisconnectKind.LINK_LOST);
            return 0;
        }
        for (int i = 0; i < count; i++) {
            dispatch(batchAddress + i * WorkRequests.COMPLETION_BYTES);
        }
        return count;
    }

    /** Handles the completions that are already there. Not for use inside {@link #poll}. */
    void pollUntilEmpty() {
        int polls = 1;
        while (poll() == BATCH && polls < MAX_POLLS_TO_EMPTY) {
            polls++;
        }
    }

    @Override
    public void flush() {
        while (unflushedCount > 0) {
            RdmaQueue queue = queues[unflushed[--unflushedCount]];
            if (queue != null) {
                queue.flush();
            }
        }
    }

    @Override
    public boolean arm() {
        if (!armed && attachedCount > 0) {
            armed = completions.arm();
            if (!armed) {
                failAll("the RDMA device's completion queue failed", DisconnectKind.LINK_LOST);
            }
        }
        return true;
    }

    @Override
    public void fail(RuntimeException cause) {
        failAll("internal error: " + cause, DisconnectKind.ERROR);
    }

    private void dispatch(long completion) {
        long id = WorkRequests.getLong(completion + WorkRequests.COMPLETION_ID);
        int tag = WorkRequestIds.tag(id);
        RdmaQueue queue = queues[tag & INDEX_MASK];
        if (queue == null || queue.tag != tag) {
            return;
        }
        try {
            queue.onCompletion(
                    id,
                    WorkRequests.getInt(completion + WorkRequests.COMPLETION_STATUS),
                    WorkRequests.getInt(completion + WorkRequests.COMPLETION_LENGTH));
        } catch (RuntimeException e) {
            // Only this queue is in an unknown state. The rest of the batch belongs to other queues.
            reactor.report(e);
            queue.fail("internal error: " + e, DisconnectKind.ERROR);
        }
    }

    private void failAll(String reason, DisconnectKind kind) {
        for (RdmaQueue queue : queues) {
            if (queue != null) {
                queue.fail(reason, kind);
            }
        }
    }
}
