package io.nvmf4j.target.engine;

import static io.nvmf4j.core.memory.Region.PAGE_BYTES;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.Command;
import io.nvmf4j.target.engine.BufferAccount.Flow;
import io.nvmf4j.target.engine.BufferAccount.Speed;
import java.util.ArrayDeque;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Decides who gets one reactor's data buffers on one transport. That reactor owns it. A buffer cannot be taken back from
 * a host or a disk, so these limits keep any of them from holding too many:
 *
 * <ul>
 *   <li>A controller may hold a quarter of the main region, divided among the namespaces that it is using.
 *   <li>A namespace may hold three times what is still free, so each hung one leaves a quarter of the rest.
 *   <li>Hosts that are not known to be prompt may together hold a quarter of the pool for each namespace, and half
 *       in all. A further eighth on each namespace is for the first buffers of new hosts.
 * </ul>
 *
 * A command is let past a shared limit only if a second like it would fit too, which leaves room for smaller ones.
 * Controllers that wait take turns. {@link TransferWatch} deals with hosts that stop while they hold buffers.
 */
final class BufferPool implements Poller {
    /** A controller that holds nothing gets this much out of turn: enough to connect, and to show that it is prompt. */
    private static final int SMALL_PAGES = 4;

    /** A line that has lacked room for this many ticks waits for something that is stuck, and lets others pass. */
    private static final int HOLD_BACK_TICKS = 2;

    /** What a buffer is charged to besides its controller: a namespace on one reactor, or a kind of admin command. */
    static final class Share {
        private @Nullable Usage pinned;
        private @Nullable Usage unpinned;

        private Usage in(BufferPool pool) {
            Usage usage = pool.pinned ? pinned : unpinned;
            if (usage == null) {
                usage = new Usage();
                if (pool.pinned) {
                    pinned = usage;
                } else {
                    unpinned = usage;
                }
            }
            return usage;
        }
    }

    /** One share of one pool. */
    static final class Usage {
        private final Line prompt = new Line();
        private final Line others = new Line();
        private int heldPages;

        /** By hosts that are not known to be prompt. */
        private int othersPages;
    }

    /** Flows that take turns. Nobody overtakes the first, or small commands would starve a large one. */
    static final class Line {
        private final ArrayDeque<Flow> flows = new ArrayDeque<>(1);
        private boolean listed;
        private boolean lacksRoom;
        private int ticksWithoutRoom;
        private int ticksWithoutTurn;

        private boolean holdsBack() {
            return lacksRoom && ticksWithoutRoom < HOLD_BACK_TICKS;
        }
    }

    /** The main region, which devices and backends register. */
    final Region region;

    final TransferWatch watch;

    private final BufferMemory memory;
    private final boolean pinned;
    private final int controllerPages;
    private final ArrayDeque<Line> lines = new ArrayDeque<>();
    private int othersPages;
    private int slowPages;

    /** A line that needs buffers from other namespaces, and so holds all of them back. */
    private @Nullable Line starved;

    private boolean lineMayMove;

    BufferPool(Reactor reactor, BufferMemory memory, boolean pinned) {
        this.region = memory.main;
        this.memory = memory;
        this.pinned = pinned;
        this.controllerPages = memory.pageCount(true) / 4;
        this.watch = new TransferWatch(reactor, this);
    }

    /** Puts a buffer in the request's slot and returns true, or calls its queue's {@code onBuffer} in a later poll. */
    boolean acquire(BufferAccount account, Request request) {
        Flow flow = account.flowFor(request.storageShare.in(this));
        if (request.flow != flow) { // Spares the collector's write barrier.
            request.flow = flow;
        }
        int pages = pagesOf(request);
        if (flow.waiting.isEmpty()
                && isWithinOwnLimit(flow, pages)
                && (lines.isEmpty() || mayOvertake(flow, pages))
                && isWithinSlowLimits(flow, pages)
                && take(flow, request, pages)) {
            return true;
        }
        flow.waiting.add(request);
        join(flow);
        return false;
    }

    /** Takes a waiting request out of the line. */
    void cancel(Request request) {
        flowOf(request).waiting.remove(request);
        lineMayMove = true;
    }

    /** Takes the request's buffer back, if it has one. */
    void release(Request request) {
        if (request.heldPages != 0) {
            Flow flow = flowOf(request);
            memory.release(request);
            charge(flow, -request.heldPages);
            request.heldPages = 0;
            lineMayMove = true;
            if (!flow.waiting.isEmpty()) {
                join(flow);
            }
        }
    }

    /** Makes a fused Compare's buffer, if it has one, the Write's. Returns whether the Write's data is to go there. */
    boolean handOver(Request compare, Request write) {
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
            if (flow.line != null) {
                flow.line.flows.remove(flow);
                flow.line = null;
                join(flow);
            }
        }
        lineMayMove = true;
    }

    /**
     * Ages the lines, and serves whoever may now pass the first of one. Returns whether a prompt host is waiting, or one
     * without a buffer is in a line that has not moved for that many ticks.
     */
    boolean onTick(int patienceTicks) {
        boolean shortage = false;
        for (int i = lines.size(); i > 0; i--) {
            Line line = lines.remove();
            lines.add(line);
            line.ticksWithoutRoom += line.lacksRoom ? 1 : 0;
            line.ticksWithoutTurn++;
            Flow first = line.flows.peek();
            for (int j = line.flows.size(); j > 0 && !line.flows.isEmpty(); j--) {
                Flow flow = line.flows.remove();
                line.flows.add(flow);
                shortage |= line == flow.usage.prompt || flow.heldPages == 0 && line.ticksWithoutTurn >= patienceTicks;
                while (flow != first && serveOutOfTurn(flow)) {}
            }
        }
        lineMayMove = true;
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
        return !lines.isEmpty() || !pinned && memory.hasSpare();
    }

    @Override
    public int poll() {
        if (!lineMayMove) {
            return 0;
        }
        lineMayMove = false;
        int served = 0;
        for (int passedOver = 0; passedOver < lines.size(); ) {
            Line line = lines.remove();
            Flow flow = firstThatWaits(line);
            if (flow == null) {
                line.listed = false;
                onMoved(line);
                passedOver = 0;
                continue;
            }
            lines.add(line);
            if (serveInTurn(line, flow)) {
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
        return !lineMayMove || lines.isEmpty();
    }

    /** A request leaves its line only for its queue, which answers for its own exceptions. So the others go on. */
    @Override
    public void fail(RuntimeException cause) {
        lineMayMove = true;
    }

    /** A host that has yet to show its speed goes first, or it would wait for a turn of every slow one. */
    private void join(Flow flow) {
        if (flow.line != null || flow.waiting.isEmpty() || !isWithinOwnLimit(flow, pagesOf(flow.waiting.element()))) {
            return;
        }
        Line line = lineFor(flow);
        if (flow.account.speed == Speed.UNKNOWN && flow.heldPages == 0) {
            line.flows.addFirst(flow);
        } else {
            line.flows.addLast(flow);
        }
        flow.line = line;
        if (!line.listed) {
            lines.add(line);
            line.listed = true;
            watch.start();
        }
        lineMayMove = true;
    }

    /** Drops the flows that want nothing more, or that must first give back buffers of their own. */
    private @Nullable Flow firstThatWaits(Line line) {
        for (Flow flow; (flow = line.flows.peek()) != null; line.flows.remove().line = null) {
            if (!flow.waiting.isEmpty() && isWithinOwnLimit(flow, pagesOf(flow.waiting.element()))) {
                return flow;
            }
        }
        return null;
    }

    private boolean serveInTurn(Line line, Flow flow) {
        Request request = flow.waiting.element();
        int pages = pagesOf(request);
        if (!isWithinSlowLimits(flow, pages)) {
            line.lacksRoom = false;
            return false;
        } else if (isHeldBack(flow) && !isSmallAndAlone(flow, pages)) {
            return false;
        } else if (!take(flow, request, pages)) {
            line.lacksRoom = true;
            // Its own namespace's buffers will not help if there are none, or if it lacks only adjacent pages.
            if ((flow.usage.heldPages == 0 || hasRoom(flow.usage, pages)) && line.holdsBack()) {
                starved = line;
            }
            return false;
        }
        onMoved(line);
        line.flows.add(line.flows.remove());
        flow.waiting.remove();
        request.queue.onBuffer(request);
        return true;
    }

    private void onMoved(Line line) {
        line.lacksRoom = false;
        line.ticksWithoutRoom = 0;
        line.ticksWithoutTurn = 0;
        if (starved == line) {
            starved = null;
        }
    }

    private boolean serveOutOfTurn(Flow flow) {
        Request request = flow.waiting.peek();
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
        Line line = lineFor(flow);
        boolean stuck = line == flow.usage.prompt && line.ticksWithoutTurn >= HOLD_BACK_TICKS;
        return isSmallAndAlone(flow, pages) || (line.flows.isEmpty() || stuck) && !isHeldBack(flow);
    }

    private boolean isHeldBack(Flow flow) {
        Line line = lineFor(flow);
        if (starved != null && starved.holdsBack()) {
            return starved != line;
        }
        return line == flow.usage.prompt && flow.usage.others.holdsBack();
    }

    private boolean isWithinOwnLimit(Flow flow, int pages) {
        return flow.heldPages == 0 || (flow.heldPages + pages) * flow.account.busyFlowCount() <= controllerPages;
    }

    private boolean isWithinSlowLimits(Flow flow, int pages) {
        Speed speed = flow.account.speed;
        if (speed == Speed.PROMPT || isSmallAndAlone(flow, pages)) {
            return true;
        }
        int herePages = flow.usage.othersPages;
        boolean fitsHere = herePages == 0 || herePages + 2 * pages <= pageCount() / 4;
        if (speed == Speed.SLOW) {
            return fitsHere && slowPages + 2 * pages <= pageCount() / 2;
        }
        // New hosts may hold half of the pool in commands for hung namespaces, so each namespace admits one regardless.
        return herePages == 0
                || fitsHere && othersPages + 2 * pages <= pageCount() / 2
                || flow.heldPages == 0 && othersPages + pages <= pageCount() / 8 * 3;
    }

    private boolean hasRoom(Usage usage, int pages) {
        return usage.heldPages + 2 * pages <= 3 * (memory.freePages(pinned) - 2 * pages);
    }

    private boolean take(Flow flow, Request request, int pages) {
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
            flow.usage.othersPages += pages;
            othersPages += pages;
            slowPages += flow.account.speed == Speed.SLOW ? pages : 0;
        }
    }

    private static boolean isSmallAndAlone(Flow flow, int pages) {
        return flow.heldPages == 0 && pages <= SMALL_PAGES;
    }

    private static Line lineFor(Flow flow) {
        return flow.account.speed == Speed.PROMPT ? flow.usage.prompt : flow.usage.others;
    }

    private static Flow flowOf(Request request) {
        return Objects.requireNonNull(request.flow);
    }

    /** A fused Compare takes room for its Write too, so that a pair never holds one buffer while it waits for another. */
    private static int pagesOf(Request request) {
        int pages = (request.transferBytes + PAGE_BYTES - 1) / PAGE_BYTES;
        return request.slot.command.fuse() == Command.FUSE_FIRST ? 2 * pages : pages;
    }
}
