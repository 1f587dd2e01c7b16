package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.DeviceEvent;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.util.List;
import java.util.function.Function;
import java.util.function.LongConsumer;

/**
 * A reliable-connected queue pair: its sizes, its states and the faults that a test can give it. Its {@link Requester}
 * and its {@link Responder} move the data.
 */
public final class SimQueuePair extends SimFabric.Actor implements RcQueuePair {
    public final SimDomain domain;
    public final SimCompletionQueue completions;

    /** Null if it has receives of its own. */
    public final SimSharedReceiveQueue shared;

    final SimDevice device;
    final Responder responder;
    SimQueuePair peer;
    LinuxKeys linuxKeys;

    private final SimId id;
    private final Requester requester;
    private final Sizes granted;
    private final long ringBytes;
    private final int worstCase;
    private final int number;
    private final boolean neverFlushes;
    private long refusedRequest;
    private long sendCalls;
    private long receiveCalls;
    private int requestsUntilError = -1;
    private int minRnrTimer;
    private boolean ready;
    private boolean failed;
    private boolean movedToError;
    private boolean flushed;
    private boolean closed;
    private boolean linkCut;
    private boolean flushHeld;
    private boolean flushWaitsForEvent;

    SimQueuePair(SimId id, SimDomain domain, SimCompletionQueue completions, SimSharedReceiveQueue shared, Sizes sizes)
            throws ErrnoException {
        super(id.device.fabric, 1);
        this.id = id;
        this.device = id.device;
        this.domain = domain;
        this.completions = completions;
        this.shared = shared;
        SimFabric.require(
                completions.device == device && domain.device == device && (shared == null || shared.domain == domain),
                "a queue pair is made from objects of another device or domain");
        Sizes taken = fit(sizes);
        Rings.QueuePair rings = device.profile.rings().queuePair(taken, device.machine.memlock.pageBytes());
        SimDevice.requireRoom(
                "rdma_create_qp",
                (long) device.queuePairs.size() + device.othersQueuePairs,
                device.limits().queuePairs());
        device.pinRing("rdma_create_qp", rings.bytes());
        this.ringBytes = rings.bytes();
        this.granted = device.has(Behaviour.GRANTS_MORE) ? withinInlineLimit(rings.room()) : taken;
        this.worstCase = taken.sends() + taken.receives();
        this.number = device.takeQueuePairNumber();
        this.neverFlushes = device.has(Behaviour.MAY_NEVER_FLUSH) && device.fabric.chance.nextInt(4) == 0;
        this.requester = new Requester(this);
        this.responder = new Responder(this);
        completions.attach(worstCase, shared);
        device.queuePairs.add(this);
        domain.users++;
        if (shared != null) {
            device.fabric.requireOpen(shared);
            shared.queuePairs.add(this);
        }
        device.onQueuePair.accept(this);
    }

    /** While set, requests are not carried out: messages and DMA are late. */
    public void holdTransfers(boolean on) {
        requester.transfersHeld = on;
    }

    /** While set, requests are carried out but do not complete, so the peer's answer overtakes the completion. */
    public void holdCompletions(boolean on) {
        requester.completionsHeld = on;
    }

    /** While set, a READ gets no data, and later requests go past it. It needs {@link Behaviour#SENDS_PASS_READS}. */
    public void holdReads(boolean on) {
        requester.readsHeld = on;
    }

    /** While set, the error state flushes nothing. */
    public void holdFlush(boolean on) {
        flushHeld = on;
    }

    /** Changes each message on its way to the peer, which then sees a faulty sender. */
    public void tamper(Function<byte[], byte[]> change) {
        requester.tamper = change;
    }

    /** From now on, this queue pair of a host uses keys as Linux does. */
    public LinuxKeys useLinuxKeys() {
        if (linuxKeys == null) {
            linuxKeys = new LinuxKeys(domain);
        }
        return linuxKeys;
    }

    /** Writes to the peer's memory at once, and returns whether the peer's device let it. A refusal costs nothing. */
    public boolean writeUnasked(int key, long address, byte[] bytes) {
        Sge to = new Sge(address, bytes.length, key);
        return !failed
                && !isPeerGone()
                && peer.responder.isWritable(to)
                && peer.responder.write(bytes, to) == WorkRequests.SUCCESS;
    }

    /** From now on, the peer's READs succeed but get no bytes, which siw lets a faulty peer bring about. */
    public void answerReadsWithNothing() {
        responder.sendsNoReadData = true;
    }

    /** Breaks the link for good. Each end finds out when it next sends. */
    public void cutLink() {
        linkCut = true;
        if (peer != null) {
            peer.linkCut = true;
        }
    }

    /** Holds transfers once the next message has taken one of the peer's shared receives, and before it ends. */
    public void stallInNextMessage() {
        requester.stallsNextMessage = true;
    }

    /** Goes to the error state once this many more requests have been posted, which may be partway through a chain. */
    public void failAfterRequests(int count) {
        requestsUntilError = count;
    }

    /** Goes to the error state, and reports QP_FATAL. */
    public void fail() {
        fail(DeviceEvent.Type.QP_FATAL);
    }

    /** Goes to the error state, and reports the event. */
    public void fail(DeviceEvent.Type event) {
        if (!failed && !closed) {
            flushWaitsForEvent = device.has(Behaviour.FLUSH_WAITS_FOR_EVENT);
            device.report(new DeviceEvent(event, this, 0));
            enterError();
        }
    }

    public boolean isFailed() {
        return failed;
    }

    /** The other end, or null before it is connected. */
    public SimQueuePair peer() {
        return peer;
    }

    public SimId id() {
        return id;
    }

    /** The most READs that were ever posted and not complete. Those beyond the depth stall the send queue. */
    public int mostReads() {
        return requester.mostReads;
    }

    /** How many Sends with Invalidate were posted. */
    public long invalidations() {
        return requester.invalidations;
    }

    /** The code that was set. Linux's default of 0 stands for 655 ms. */
    public int minRnrTimer() {
        return minRnrTimer;
    }

    /** How much the queue pair was used. */
    public record Counts(long sendCalls, long receiveCalls, long sendCompletions) {}

    public Counts counts() {
        return new Counts(sendCalls, receiveCalls, requester.completionCount);
    }

    @Override
    public int number() {
        return number;
    }

    @Override
    public Sizes granted() {
        return granted;
    }

    @Override
    public long refusedRequest() {
        return refusedRequest;
    }

    @Override
    public void minRnrTimer(int code) throws IOException {
        SimFabric.require(!device.limits().iwarp(), "iWARP has no RNR timer");
        call("ibv_modify_qp");
        if (!ready || failed) {
            throw new ErrnoException("ibv_modify_qp", Errno.EINVAL);
        }
        minRnrTimer = code;
    }

    @Override
    public int postSend(long firstAddress) {
        SimFabric.require(ready || failed, "a send was posted before the connection was ready");
        sendCalls++;
        return post("ibv_post_send", firstAddress, WorkRequests.SEND_NEXT, requester::post);
    }

    @Override
    public int postReceive(long firstAddress) {
        receiveCalls++;
        return post("ibv_post_recv", firstAddress, WorkRequests.RECEIVE_NEXT, responder::post);
    }

    @Override
    public void moveToError() throws IOException {
        call("ibv_modify_qp");
        movedToError = true;
        flushWaitsForEvent = false;
        enterError();
    }

    @Override
    public void close() throws IOException {
        if (device.has(Behaviour.DESTROY_RACES_WITH_POLL)
                && (completions.hasEntriesOf(this) || !requester.isIdle() || responder.hasWorkToFlush())) {
            SimFabric.require(
                    !completions.isPolledMeanwhile(),
                    "a queue pair with unpolled completions was destroyed while a reactor polled");
        }
        device.destroy("ibv_destroy_qp", this);
        closed = true;
        responder.destroy();
        if (device.has(Behaviour.DROPS_COMPLETIONS_ON_DESTROY)) {
            completions.dropEntriesOf(this);
        }
        if (shared != null) {
            shared.queuePairs.remove(this);
        }
        completions.detach(worstCase, shared);
        domain.users--;
        device.queuePairs.remove(this);
        device.freeQueuePairNumber(number);
        device.unpinRing(ringBytes);
        id.queuePair = null;
    }

    @Override
    boolean addChoices(List<Runnable> choices) {
        if (closed || device.dead || (failed ? neverFlushes || !needsFlush() : requester.isIdle())) {
            return false;
        } else if (!failed) {
            requester.addChoices(choices);
        } else if (!flushHeld && !flushWaitsForEvent) {
            choices.add(this::flush);
        }
        return true;
    }

    void connect(SimQueuePair other, int reads) {
        peer = other;
        requester.readDepth = reads;
        ready = true;
    }

    void enterError() {
        failed = true;
        wake();
    }

    void onEventFetched() {
        flushWaitsForEvent = false;
    }

    boolean hasReceives() {
        return shared != null || responder.hasReceive() || failed;
    }

    boolean isCutOff() {
        return !linkCut && (device.isCutOff() || (peer != null && peer.device.isCutOff()));
    }

    boolean isPeerGone() {
        return linkCut || peer == null || peer.failed || peer.closed || peer.device.dead;
    }

    /** The sizes that the device takes. No attribute gives the limits on inline data and on the pieces of a send. */
    private Sizes fit(Sizes asked) throws ErrnoException {
        int receives = shared == null ? asked.receives() : 0;
        int receiveSges = shared == null ? asked.receiveSges() : 0;
        SimFabric.require(
                Math.max(asked.sends(), receives) <= device.limits().workRequests()
                        && receiveSges <= device.profile.receiveSges(),
                "a queue pair exceeds the device's limits");
        if (asked.sendSges() > device.profile.sendSges()
                || (asked.inlineBytes() > device.inlineBytes && !device.has(Behaviour.LOWERS_INLINE))) {
            throw new ErrnoException("rdma_create_qp", Errno.EINVAL);
        }
        int sends = device.has(Behaviour.LOWERS_SENDS) ? Math.ceilDiv(asked.sends(), 2) : asked.sends();
        return withinInlineLimit(new Sizes(sends, receives, asked.sendSges(), receiveSges, asked.inlineBytes()));
    }

    private Sizes withinInlineLimit(Sizes sizes) {
        int inlineBytes = Math.min(sizes.inlineBytes(), device.inlineBytes);
        return new Sizes(sizes.sends(), sizes.receives(), sizes.sendSges(), sizes.receiveSges(), inlineBytes);
    }

    private void call(String function) throws ErrnoException {
        device.call(function);
        device.fabric.requireOpen(this);
    }

    /** The binding turns the negative error numbers of cxgb4 and erdma into positive ones. */
    private int post(String function, long firstAddress, long nextOffset, LongConsumer take) {
        device.fabric.requireOpen(this);
        wake();
        refusedRequest = firstAddress;
        try {
            device.calls.injectFault(function);
        } catch (ErrnoException e) {
            return e.errno();
        }
        for (; refusedRequest != 0; refusedRequest = WorkRequests.getLong(refusedRequest + nextOffset)) {
            if (requestsUntilError >= 0 && requestsUntilError-- == 0) {
                enterError();
            }
            if (failed && device.has(Behaviour.REFUSES_LATE_POSTS_AS_INVALID)) {
                return Errno.EINVAL;
            } else if (movedToError && device.has(Behaviour.REFUSES_LATE_POSTS_WITH_EIO)) {
                return Errno.EIO;
            }
            take.accept(refusedRequest);
        }
        return 0;
    }

    private boolean needsFlush() {
        return !requester.isIdle()
                || responder.hasWorkToFlush()
                || (!flushed && (shared != null || device.has(Behaviour.SHORT_POLLS)));
    }

    private void flush() {
        boolean marksEmptyQueues = !flushed && device.has(Behaviour.SHORT_POLLS);
        if (marksEmptyQueues && requester.isIdle()) {
            completions.addEmptyFlush(this);
        }
        requester.flush();
        if (marksEmptyQueues && !responder.hasWorkToFlush()) {
            completions.addEmptyFlush(this);
        }
        responder.flush();
        if (!flushed && shared != null && device.has(Behaviour.REPORTS_LAST_WQE)) {
            device.report(new DeviceEvent(DeviceEvent.Type.QP_LAST_WQE_REACHED, this, 0));
        }
        flushed = true;
    }
}
