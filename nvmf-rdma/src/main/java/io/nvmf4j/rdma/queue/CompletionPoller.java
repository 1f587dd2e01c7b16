package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.rdma.verbs.CompletionQueue;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Polls one completion queue for the queue pairs that share it, and posts their work requests at the end of the turn.
 * The reactor's thread owns it. It is registered with the reactor only while a queue is attached.
 *
 * <p>Each work request carries its queue's tag: a generation in the high bits, and an index into {@code queues} in the
 * low bits. The generation reveals a late completion for a queue that has been detached. A request of a
 * shared receive queue belongs to no queue, so its completion goes by the number of the queue pair.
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

    /** How many queue pairs are destroyed in one pause. The other queues are served between pauses. */
    private static final int DESTROYS_PER_PAUSE = 8;

    final CompletionQueue completions;
    final QueuesByNumber byNumber = new QueuesByNumber();

    /** A target's queues replace these with those of their reactor. */
    RdmaCounters counters = new RdmaCounters();

    private final Reactor reactor;
    private final boolean pausesToDestroy;
    private final MemorySegment batch = Arena.ofAuto().allocate(BATCH * WorkRequests.COMPLETION_BYTES, 64);
    private final long batchAddress = batch.address();
    private @Nullable RdmaQueue[] queues = new RdmaQueue[4];
    private int[] unflushed = new int[4];
    private int unflushedCount;
    private int attachedCount;
    private int generation;
    private Selector.@Nullable Watch watch;
    private boolean armed;
    private final Queue<Runnable> waitingDestroys = new ArrayDeque<>();
    private final List<Runnable> afterPause = new ArrayList<>();
    private int runningDestroys;
    private int endingCount;

    /** Whether a queue is attached, and the poller has not paused for a destroy. */
    private boolean polling;

    private volatile boolean broken;

    CompletionPoller(Reactor reactor, CompletionQueue completions, boolean pausesToDestroy) {
        this.reactor = reactor;
        this.pausesToDestroy = pausesToDestroy;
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
            polling = true;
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
            polling = false;
            reactor.remove(this);
            if (watch != null) {
                watch.cancel();
                watch = null;
            }
        }
    }

    /** Keeps new queue pairs off this completion queue. Any thread may call it. */
    void markBroken() {
        broken = true;
    }

    boolean isBroken() {
        return broken;
    }

    /** Counts the queues whose queue pair may be in the error state, and that have not drained. */
    void addEnding(int count) {
        endingCount += count;
    }

    /**
     * Starts to destroy a queue pair that may have unpolled completions. Where a poll could use the freed queue pair,
     * nothing is polled until {@link #onDestroyed}. Other devices do not pause, because a destroy can take seconds.
     */
    void whenSafeToDestroy(Runnable startDestroy) {
        if (!pausesToDestroy) {
            startDestroy.run();
            return;
        }
        waitingDestroys.add(startDestroy);
        if (runningDestroys == 0) {
            startDestroys();
        }
    }

    /** A destroy has returned. The action runs once any pause is over, and that queue pair's completions are gone. */
    void onDestroyed(Runnable action) {
        if (!pausesToDestroy) {
            afterEmptying(action);
            return;
        }
        afterPause.add(action);
        if (--runningDestroys == 0) {
            polling = true;
            pollUntilEmpty(); // Their entries in the completion queue are about to be reused.
            afterPause.forEach(reactor::execute);
            afterPause.clear();
            startDestroys();
        }
    }

    /** Handles the completions that are there now, and then runs the action. During a pause, both wait for its end. */
    void afterEmptying(Runnable action) {
        if (polling) {
            pollUntilEmpty();
            action.run();
        } else {
            afterPause.add(action);
        }
    }

    /** Schedules a flush of the queue at the end of the turn. A queue calls this at most once between flushes. */
    void flushLater(int tag) {
        unflushed[unflushedCount++] = tag & INDEX_MASK;
    }

    @Override
    public int poll() {
        if (!polling) {
            return 0;
        }
        int count = completions.poll(batchAddress, BATCH);
        counters.add(Counter.POLLS, 1);
        if (count <= 0) {
            // On irdma, a poll ends at the flush entry of an empty work queue, of which a queue pair has two.
            for (int i = 0; count == 0 && i < 2 * endingCount; i++) {
                count = completions.poll(batchAddress, BATCH);
            }
            if (count < 0) {
                onBroken("ibv_poll_cq");
                return 0;
            } else if (count == 0) {
                counters.add(Counter.EMPTY_POLLS, 1);
                return 0;
            }
        }
        counters.add(Counter.COMPLETIONS, count);
        for (int i = 0; i < count; i++) {
            dispatch(batchAddress + i * WorkRequests.COMPLETION_BYTES);
        }
        return count;
    }

    /** Handles the completions that are already there. Not for use inside {@link #poll}. */
    void pollUntilEmpty() {
        int polls = 1;
        while (poll() > 0 && polls < MAX_POLLS_TO_EMPTY) {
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
        if (!armed && polling) {
            armed = completions.arm();
            if (!armed) {
                onBroken("ibv_req_notify_cq");
            }
        }
        return true;
    }

    @Override
    public void fail(RuntimeException cause) {
        forEachQueue(queue -> queue.fail("internal error: " + cause, DisconnectKind.ERROR));
    }

    private void dispatch(long completion) {
        long id = WorkRequests.getLong(completion + WorkRequests.COMPLETION_ID);
        RdmaQueue queue = WorkRequestIds.kind(id) == WorkRequestIds.SHARED_RECEIVE
                ? byNumber.find(WorkRequests.getInt(completion + WorkRequests.COMPLETION_QUEUE_PAIR))
                : byTag(WorkRequestIds.tag(id));
        if (queue == null) {
            return;
        }
        try {
            int status = WorkRequests.getInt(completion + WorkRequests.COMPLETION_STATUS);
            if (status != WorkRequests.SUCCESS) {
                queue.onFailed(id, status, WorkRequests.getInt(completion + WorkRequests.COMPLETION_VENDOR_ERROR));
            }
            queue.onCompletion(id, WorkRequests.getInt(completion + WorkRequests.COMPLETION_LENGTH));
        } catch (RuntimeException e) {
            // Only this queue is in an unknown state. The rest of the batch belongs to other queues.
            reactor.report(e);
            queue.fail("internal error: " + e, DisconnectKind.ERROR);
        }
    }

    private @Nullable RdmaQueue byTag(int tag) {
        RdmaQueue queue = queues[tag & INDEX_MASK];
        return queue != null && queue.tag == tag ? queue : null;
    }

    private void startDestroys() {
        while (runningDestroys < DESTROYS_PER_PAUSE && !waitingDestroys.isEmpty()) {
            polling = false;
            runningDestroys++;
            waitingDestroys.remove().run();
        }
    }

    private void onBroken(String call) {
        broken = true;
        forEachQueue(queue -> queue.onCompletionQueueBroken(call));
    }

    private void forEachQueue(Consumer<RdmaQueue> action) {
        for (RdmaQueue queue : queues) {
            if (queue != null) {
                action.accept(queue);
            }
        }
    }
}
