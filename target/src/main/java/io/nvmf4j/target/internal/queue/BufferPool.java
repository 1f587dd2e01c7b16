package io.nvmf4j.target.internal.queue;

import static io.nvmf4j.core.memory.Region.PAGE_BYTES;

import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.Command;
import io.nvmf4j.target.internal.queue.BufferAccount.Flow;
import io.nvmf4j.target.internal.queue.BufferAccount.Speed;
import java.util.ArrayDeque;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Hands out one poll group's data buffers on one transport. Its reactor owns it. Each buffer is charged to a controller's
 * {@link BufferAccount} and to a namespace's {@link Share}, and a {@link Flow} is one such pair. A buffer cannot be
 * taken back from a host or a backend, so these limits keep any of them from holding too many:
 *
 * <ul>
 *   <li>A controller may hold a quarter of the main region, divided among the namespaces that it is using.
 *   <li>A namespace may hold three times what is still free, so each hung one leaves a quarter of the rest.
 *   <li>Hosts that are not known to be prompt may together hold a quarter of the pool for each namespace, and half in
 *     all. A further eighth on each namespace is for the first buffers of new hosts.
 * </ul>
 *
 * <p>A command passes a shared limit only if a second command of its size would fit too, which leaves room for smaller
 * ones. Controllers that wait are served round-robin. The {@link TransferWatchdog} deals with hosts that stop while
 * they hold buffers.
 */
public final class BufferPool implements Poller {
    /** A controller that holds nothing gets this much at once: enough to connect, and to show that it is prompt. */
    private static final int SMALL_PAGES = 4;

    /** A queue that has lacked room for this many ticks is considered stuck, and lets others pass. */
    private static final int HOLD_BACK_TICKS = 2;

    /** What a buffer is charged to besides its controller: a namespace channel, or a kind of admin command. */
    public static final class Share {
        private final Usage pinned = new Usage();
        private final Usage unpinned = new Usage();
    }

    /** What one {@link Share} holds of one pool, and the flows that wait for more. */
    static final class Usage {
        private final FlowQueue prompt = new FlowQueue();
        private final FlowQueue unproven = new FlowQueue();
        private int heldPages;

        /** The pages held by hosts that are not known to be prompt. */
        private int unprovenPages;
    }

    /** A round-robin queue of flows. None overtakes the first, or small commands would starve a large one. */
    static final class FlowQueue {
        private final ArrayDeque<Flow> flows = new ArrayDeque<>(1);
        private boolean listed;
        private boolean lacksRoom;
        private int ticksWithoutRoom;
        private int ticksWithoutTurn;

        private boolean holdsBack() {
            return lacksRoom && ticksWithoutRoom < HOLD_BACK_TICKS;
        }
    }

    final TransferWatchdog watchdog;

    private final BufferMemory memory;

    /** Whether its transport needs registered memory, as RDMA does. */
    private final boolean pinned;

    private final int controllerPages;
    private final ArrayDeque<FlowQueue> queues = new ArrayDeque<>();
    private int unprovenPages;
    private int slowPages;

    /** A queue that can go on only if other namespaces release buffers. All other queues are held back for it. */
    private @Nullable FlowQueue starved;

    private boolean mayServe;

    BufferPool(Reactor reactor, BufferMemory memory, boolean pinned) {
        this.memory = memory;
        this.pinned = pinned;
        this.controllerPages = memory.pageCount(true) / 4;
        this.watchdog = new TransferWatchdog(reactor, this);
    }

    /** Puts a buffer in the request's slot and returns true, or calls its queue's {@code onBuffer} in a later poll. */
    boolean acquire(BufferAccount account, TargetRequest request) {
        Flow flow = account.flowFor(pinned ? request.storageShare.pinned : request.storageShare.unpinned);
        if (request.flow != flow) { // Avoids the garbage collector's write barrier.
            request.flow = flow;
        }
        int pages = pagesOf(request);
        if (flow.waiting.isEmpty()
                && isWithinOwnLimit(flow, pages)
                && (queues.isEmpty() || mayOvertake(flow, pages))
                && isWithinSlowLimits(flow, pages)
                && take(flow, request, pages)) {
            return true;
        }
        flow.waiting.add(request);
        enqueue(flow);
        return false;
    }

    /** Removes a request that is waiting for a buffer. */
    void cancel(TargetRequest request) {
        flowOf(request).waiting.remove(request);
        mayServe = true;
    }

    /** Takes the request's buffer back, if it has one. */
    void release(TargetRequest request) {
        if (request.heldPages != 0) {
            Flow flow = flowOf(request);
            memory.release(request);
            charge(flow, -request.heldPages);
            request.heldPages = 0;
            mayServe = true;
            if (!flow.waiting.isEmpty()) {
                enqueue(flow);
            }
        }
    }

    /** Gives a fused Compare's buffer, if any, to its Write. Returns whether the Write's data must be fetched. */
    public boolean handOver(TargetRequest compare, TargetRequest write) {
        if (compare.heldPages == 0) {
            return false;
        }
        write.flow = compare.flow;
        write.inSpare = compare.inSpare;
        write.firstPage = compare.firstPage;
        write.heldPages = compare.heldPages;
        compare.heldPages = 0;
        if (!write.slot.data.isEmpty()) {
            return false;
        }
        long secondHalfBytes = (long) (write.firstPage + write.heldPages / 2) * PAGE_BYTES;
        write.slot.data.set(compare.slot.data.region(), secondHalfBytes, write.transferBytes);
        return true;
    }

    int pageCount() {
        return memory.pageCount(pinned);
    }

    void setSpeed(BufferAccount account, Speed speed) {
        if (account.speed == speed) {
            return;
        }
        for (int i = 0; i < account.flows.size(); i++) {
            chargeBySpeed(account.flows.get(i), -account.flows.get(i).heldPages);
        }
        account.speed = speed;
        for (int i = 0; i < account.flows.size(); i++) {
            Flow flow = account.flows.get(i);
            chargeBySpeed(flow, flow.heldPages);
            if (flow.queue != null) {
                flow.queue.flows.remove(flow);
                flow.queue = null;
                enqueue(flow);
            }
        }
        mayServe = true;
    }

    /**
     * Ages the queues, and serves the flows that may now overtake. Returns whether buffers are short: a prompt host is
     * waiting, or a host without a buffer is in a queue that has not moved for {@code timeoutTicks}.
     */
    boolean onTick(int timeoutTicks) {
        boolean shortage = false;
        for (int i = queues.size(); i > 0; i--) {
            FlowQueue queue = queues.remove();
            queues.add(queue);
            queue.ticksWithoutRoom += queue.lacksRoom ? 1 : 0;
            queue.ticksWithoutTurn++;
            Flow first = queue.flows.peek();
            for (int j = queue.flows.size(); j > 0 && !queue.flows.isEmpty(); j--) {
                Flow flow = queue.flows.remove();
                queue.flows.add(flow);
                shortage |= queue == flow.usage.prompt || flow.heldPages == 0 && queue.ticksWithoutTurn >= timeoutTicks;
                while (flow != first && serveOutOfTurn(flow)) {}
            }
        }
        mayServe = true;
        return shortage;
    }

    /** Gives back memory that has not been needed since the last call. */
    void trim() {
        if (!pinned) {
            memory.trim();
        }
    }

    /** Whether there is anything for {@link #onTick} or {@link #trim} to do. */
    boolean needsTicks() {
        return !queues.isEmpty() || !pinned && memory.hasSpare();
    }

    @Override
    public int poll() {
        if (!mayServe) {
            return 0;
        }
        mayServe = false;
        int served = 0;
        for (int passedOver = 0; passedOver < queues.size(); ) {
            FlowQueue queue = queues.remove();
            Flow flow = firstThatWaits(queue);
            if (flow == null) {
                queue.listed = false;
                onMoved(queue);
                passedOver = 0;
                continue;
            }
            queues.add(queue);
            if (serveInTurn(queue, flow)) {
                served++;
                passedOver = 0;
            } else {
                passedOver++;
            }
        }
        return served;
    }

    /** A buffer may have come back after this turn's poll. */
    @Override
    public boolean arm() {
        return !mayServe || queues.isEmpty();
    }

    /** A queue pair handles the exceptions of the requests that it is given, so the other requests can go on. */
    @Override
    public void fail(RuntimeException cause) {
        mayServe = true;
    }

    /** Queues a flow. A host whose speed is unknown goes first, or it would wait behind every slow host. */
    private void enqueue(Flow flow) {
        if (flow.queue != null || flow.waiting.isEmpty() || !isWithinOwnLimit(flow, pagesOf(flow.waiting.element()))) {
            return;
        }
        FlowQueue queue = queueFor(flow);
        if (flow.account.speed == Speed.UNKNOWN && flow.heldPages == 0) {
            queue.flows.addFirst(flow);
        } else {
            queue.flows.addLast(flow);
        }
        flow.queue = queue;
        if (!queue.listed) {
            queues.add(queue);
            queue.listed = true;
            watchdog.start();
        }
        mayServe = true;
    }

    /** Returns the first flow to serve, after removing those that no longer wait or are at their own limit. */
    private @Nullable Flow firstThatWaits(FlowQueue queue) {
        for (Flow flow; (flow = queue.flows.peek()) != null; queue.flows.remove().queue = null) {
            if (!flow.waiting.isEmpty() && isWithinOwnLimit(flow, pagesOf(flow.waiting.element()))) {
                return flow;
            }
        }
        return null;
    }

    private boolean serveInTurn(FlowQueue queue, Flow flow) {
        TargetRequest request = flow.waiting.element();
        int pages = pagesOf(request);
        if (!isWithinSlowLimits(flow, pages)) {
            queue.lacksRoom = false;
            return false;
        } else if (isHeldBack(flow) && !isSmallAndAlone(flow, pages)) {
            return false;
        } else if (!take(flow, request, pages)) {
            queue.lacksRoom = true;
            // Waiting for its own namespace's buffers does not help if that holds none, or if the pool is only
            // fragmented.
            if ((flow.usage.heldPages == 0 || hasRoom(flow.usage, pages)) && queue.holdsBack()) {
                starved = queue;
            }
            return false;
        }
        onMoved(queue);
        queue.flows.add(queue.flows.remove());
        flow.waiting.remove();
        request.queue.onBuffer(request);
        return true;
    }

    private void onMoved(FlowQueue queue) {
        queue.lacksRoom = false;
        queue.ticksWithoutRoom = 0;
        queue.ticksWithoutTurn = 0;
        if (starved == queue) {
            starved = null;
        }
    }

    private boolean serveOutOfTurn(Flow flow) {
        TargetRequest request = flow.waiting.peek();
        if (request == null) {
            return false;
        }
        int pages = pagesOf(request);
        if (isWithinOwnLimit(flow, pages) && mayOvertake(flow, pages) && take(flow, request, pages)) {
            flow.waiting.remove();
            request.queue.onBuffer(request);
            return true;
        }
        return false;
    }

    private boolean mayOvertake(Flow flow, int pages) {
        FlowQueue queue = queueFor(flow);
        boolean stuck = queue == flow.usage.prompt && queue.ticksWithoutTurn >= HOLD_BACK_TICKS;
        return isSmallAndAlone(flow, pages) || (queue.flows.isEmpty() || stuck) && !isHeldBack(flow);
    }

    private boolean isHeldBack(Flow flow) {
        FlowQueue queue = queueFor(flow);
        if (starved != null && starved.holdsBack()) {
            return starved != queue;
        }
        return queue == flow.usage.prompt && flow.usage.unproven.holdsBack();
    }

    private boolean isWithinOwnLimit(Flow flow, int pages) {
        return flow.heldPages == 0 || (flow.heldPages + pages) * flow.account.busyFlowCount() <= controllerPages;
    }

    private boolean isWithinSlowLimits(Flow flow, int pages) {
        Speed speed = flow.account.speed;
        if (speed == Speed.PROMPT || isSmallAndAlone(flow, pages)) {
            return true;
        }
        int sharePages = flow.usage.unprovenPages;
        boolean fitsShare = sharePages == 0 || sharePages + 2 * pages <= pageCount() / 4;
        if (speed == Speed.SLOW) {
            return fitsShare && slowPages + 2 * pages <= pageCount() / 2;
        }
        // New hosts may hold half of the pool in commands for hung namespaces, so each namespace admits one regardless.
        return sharePages == 0
                || fitsShare && unprovenPages + 2 * pages <= pageCount() / 2
                || flow.heldPages == 0 && unprovenPages + pages <= pageCount() / 8 * 3;
    }

    private boolean hasRoom(Usage usage, int pages) {
        return usage.heldPages + 2 * pages <= 3 * (memory.freePages(pinned) - 2 * pages);
    }

    private boolean take(Flow flow, TargetRequest request, int pages) {
        if (!hasRoom(flow.usage, pages) || !memory.take(request, pages, pinned)) {
            return false;
        }
        charge(flow, pages);
        return true;
    }

    private void charge(Flow flow, int pages) {
        flow.heldPages += pages;
        flow.usage.heldPages += pages;
        chargeBySpeed(flow, pages);
    }

    private void chargeBySpeed(Flow flow, int pages) {
        if (flow.account.speed != Speed.PROMPT) {
            flow.usage.unprovenPages += pages;
            unprovenPages += pages;
            slowPages += flow.account.speed == Speed.SLOW ? pages : 0;
        }
    }

    private static boolean isSmallAndAlone(Flow flow, int pages) {
        return flow.heldPages == 0 && pages <= SMALL_PAGES;
    }

    private static FlowQueue queueFor(Flow flow) {
        return flow.account.speed == Speed.PROMPT ? flow.usage.prompt : flow.usage.unproven;
    }

    private static Flow flowOf(TargetRequest request) {
        return Objects.requireNonNull(request.flow);
    }

    /** A fused Compare takes room for its Write too, so that a pair never holds one buffer while it waits for another. */
    private static int pagesOf(TargetRequest request) {
        int pages = (request.transferBytes + PAGE_BYTES - 1) / PAGE_BYTES;
        return request.slot.command.fuse() == Command.FUSE_FIRST ? 2 * pages : pages;
    }
}
