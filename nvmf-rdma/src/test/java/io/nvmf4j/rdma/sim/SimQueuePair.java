package io.nvmf4j.rdma.sim;

import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.function.Function;

/**
 * A reliable-connected queue pair. A request is carried out in one step and completes in a later one, and memory is read
 * and written only when it is carried out. After a move to error, one more transfer can still happen before the flush.
 * On iWARP, as on siw, later requests can complete while a READ's data is still to come.
 */
public final class SimQueuePair implements RcQueuePair {
    private record Piece(long address, int lengthBytes, int key) {
        MemorySegment memory() {
            return Libc.MEMORY.asSlice(address, lengthBytes);
        }
    }

    private record Receive(long id, List<Piece> pieces) {}

    private static final class Send {
        long id;
        long ordinal;
        int opcode;
        boolean signalled;
        List<Piece> pieces;
        byte[] inline;
        long remoteAddress;
        int remoteKey;
        int status;
    }

    final SimDevice device;
    final ProtectionDomain domain;
    final SimCompletionQueue completions;

    private final SimId id;
    private final Sizes sizes;
    private final Queue<Receive> receives = new ArrayDeque<>();
    private final Queue<Send> waiting = new ArrayDeque<>();
    private final Queue<Send> carriedOut = new ArrayDeque<>();
    private final Queue<Send> reading = new ArrayDeque<>();
    private final int number;
    private long refusedRequest;
    private SimQueuePair peer;
    private int readDepth;
    private int unpolledReceives;
    private long sendsPosted;
    private long sendsPolled;
    private long sendCalls;
    private long receiveCalls;
    private long sendCompletions;
    private boolean ready;
    private boolean failed;
    private boolean closed;
    private boolean linkCut;
    private boolean transfersHeld;
    private boolean completionsHeld;
    private boolean readsHeld;
    private boolean flushHeld;
    private Function<byte[], byte[]> tamper = Function.identity();

    SimQueuePair(SimId id, ProtectionDomain domain, SimCompletionQueue completions, Sizes sizes) {
        this.id = id;
        this.device = id.device;
        this.domain = domain;
        this.completions = completions;
        this.sizes = sizes;
        this.number = device.fabric.nextNumber();
        RdmaDevice.Limits limits = device.limits();
        SimFabric.require(completions.device == device, "the completion queue is another device's");
        SimFabric.require(
                Math.max(sizes.sends(), sizes.receives()) <= limits.workRequests()
                        && Math.max(sizes.sendSges(), sizes.receiveSges()) <= limits.maxSges(),
                "a queue pair exceeds the device's limits");
        int others = device.queuePairs().stream()
                .filter(other -> other.completions == completions)
                .mapToInt(other -> other.sizes.sends() + other.sizes.receives())
                .sum();
        SimFabric.require(
                others + sizes.sends() + sizes.receives() <= completions.capacity, "a completion queue could overrun");
    }

    /** While set, requests are not carried out: messages and DMA are late. */
    public void holdTransfers(boolean on) {
        transfersHeld = on;
    }

    /** While set, requests are carried out but do not complete, so the peer's answer overtakes the completion. */
    public void holdCompletions(boolean on) {
        completionsHeld = on;
    }

    /** While set, an iWARP READ gets no data, and later requests go past it. */
    public void holdReads(boolean on) {
        readsHeld = on;
    }

    /** While set, the error state flushes nothing. */
    public void holdFlush(boolean on) {
        flushHeld = on;
    }

    /** Changes each message on its way to the peer, which then sees a faulty sender. */
    public void tamper(Function<byte[], byte[]> change) {
        tamper = change;
    }

    /** Breaks the link for good. Each end finds out when it next sends. */
    public void cutLink() {
        linkCut = true;
        if (peer != null) {
            peer.linkCut = true;
        }
    }

    public boolean isFailed() {
        return failed;
    }

    /** How much the queue pair was used. */
    public record Counts(long sendCalls, long receiveCalls, long sendCompletions) {}

    public Counts counts() {
        return new Counts(sendCalls, receiveCalls, sendCompletions);
    }

    @Override
    public int number() {
        return number;
    }

    @Override
    public Sizes granted() {
        return sizes;
    }

    @Override
    public long refusedRequest() {
        return refusedRequest;
    }

    @Override
    public int readDepth() throws IOException {
        device.call("ibv_query_qp");
        return readDepth;
    }

    @Override
    public void minRnrTimer(int code) throws IOException {
        SimFabric.require(!device.limits().iwarp(), "iWARP has no RNR timer");
        device.call("ibv_modify_qp");
    }

    @Override
    public int postSend(long firstAddress) {
        device.fabric.requireOpen(this);
        SimFabric.require(ready || failed, "a send was posted before the connection was ready");
        sendCalls++;
        try {
            device.call("ibv_post_send");
        } catch (ErrnoException e) {
            refusedRequest = firstAddress;
            return e.errno();
        }
        for (long request = firstAddress;
                request != 0;
                request = WorkRequests.getLong(request + WorkRequests.SEND_NEXT)) {
            SimFabric.require(sendsPosted - sendsPolled < sizes.sends(), "a send queue overran");
            Send send = readSend(request);
            if (!(failed && device.limits().iwarp())) {
                waiting.add(send);
            }
        }
        return 0;
    }

    @Override
    public int postReceive(long firstAddress) {
        device.fabric.requireOpen(this);
        receiveCalls++;
        for (long request = firstAddress;
                request != 0;
                request = WorkRequests.getLong(request + WorkRequests.RECEIVE_NEXT)) {
            SimFabric.require(unpolledReceives++ < sizes.receives(), "a receive queue overran");
            List<Piece> pieces = pieces(
                    WorkRequests.getLong(request + WorkRequests.RECEIVE_LIST),
                    WorkRequests.getInt(request + WorkRequests.RECEIVE_LIST_COUNT),
                    sizes.receiveSges());
            SimFabric.require(
                    permits(pieces, ProtectionDomain.LOCAL_WRITE), "a receive buffer is not registered for writing");
            if (!failed) { // Software devices never see a later one.
                receives.add(new Receive(WorkRequests.getLong(request + WorkRequests.RECEIVE_ID), pieces));
            }
        }
        return 0;
    }

    @Override
    public void moveToError() throws IOException {
        device.fabric.requireOpen(this);
        device.call("ibv_modify_qp");
        enterError();
    }

    /** Its completions stay in the completion queue, as on rxe. */
    @Override
    public void close() throws IOException {
        device.injectFault("ibv_destroy_qp");
        device.fabric.closed(this);
        device.fabric.queuePairs.remove(this);
        id.queuePair = null;
        closed = true;
    }

    void connect(SimQueuePair other, int reads) {
        peer = other;
        readDepth = reads;
        ready = true;
    }

    void enterError() {
        failed = true;
    }

    boolean hasReceives() {
        return !receives.isEmpty() || failed;
    }

    void addChoices(List<Runnable> choices) {
        if (device.removed) {
            return;
        }
        if (failed
                && !flushHeld
                && !(waiting.isEmpty() && carriedOut.isEmpty() && reading.isEmpty() && receives.isEmpty())) {
            choices.add(this::flush);
        }
        if (!failed && !completionsHeld && !carriedOut.isEmpty() && !isBlackHoled()) {
            choices.add(() -> complete(carriedOut.remove()));
        }
        if (!failed && !transfersHeld && !waiting.isEmpty() && !isBlackHoled() && canCarryOut(waiting.element())) {
            choices.add(this::start);
        }
        if (!failed && !transfersHeld && !readsHeld && !reading.isEmpty() && !isBlackHoled()) {
            choices.add(() -> complete(carryOut(reading.remove())));
        }
    }

    private Send readSend(long request) {
        Send send = new Send();
        int flags = WorkRequests.getInt(request + WorkRequests.SEND_FLAGS);
        send.id = WorkRequests.getLong(request + WorkRequests.SEND_ID);
        send.ordinal = ++sendsPosted;
        send.opcode = WorkRequests.getInt(request + WorkRequests.SEND_OPCODE);
        send.signalled = (flags & WorkRequests.SIGNALLED) != 0;
        send.remoteAddress = WorkRequests.getLong(request + WorkRequests.SEND_REMOTE_ADDRESS);
        send.remoteKey = WorkRequests.getInt(request + WorkRequests.SEND_REMOTE_KEY);
        boolean reads = send.opcode == WorkRequests.READ;
        boolean iwarpRead = reads && device.limits().iwarp();
        SimFabric.require(
                reads || send.opcode == WorkRequests.WRITE || send.opcode == WorkRequests.SEND, "an unknown opcode");
        SimFabric.require(!reads || readDepth > 0 || failed, "a READ on a connection that allows none");
        SimFabric.require(
                send.opcode != WorkRequests.WRITE
                        || send.signalled
                        || !device.limits().iwarp(),
                "an unsignalled WRITE, whose buffer siw may read after later completions");
        send.pieces = pieces(
                WorkRequests.getLong(request + WorkRequests.SEND_LIST),
                WorkRequests.getInt(request + WorkRequests.SEND_LIST_COUNT),
                iwarpRead ? 1 : sizes.sendSges());
        if ((flags & WorkRequests.INLINE) != 0) {
            SimFabric.require(!reads && length(send.pieces) <= sizes.inlineBytes(), "a request cannot be inline");
            send.inline = gather(send.pieces);
        } else {
            SimFabric.require(
                    failed || permits(send.pieces, localAccess(send)), "a request's buffer is not registered for it");
        }
        return send;
    }

    private int localAccess(Send send) {
        int sink = ProtectionDomain.LOCAL_WRITE | (device.limits().iwarp() ? ProtectionDomain.REMOTE_WRITE : 0);
        return send.opcode == WorkRequests.READ ? sink : 0;
    }

    private boolean isBlackHoled() {
        return !linkCut && (device.blackHoled || (peer != null && peer.device.blackHoled));
    }

    private boolean isPeerGone() {
        return linkCut || peer == null || peer.failed || peer.closed || peer.device.removed;
    }

    private boolean canCarryOut(Send send) {
        if (carriedOut.stream().anyMatch(earlier -> earlier.status != WorkRequests.SUCCESS)) {
            return false;
        } else if (isPeerGone()) {
            return true;
        } else if (send.opcode == WorkRequests.READ) {
            return reading.size()
                            + carriedOut.stream()
                                    .filter(earlier -> earlier.opcode == WorkRequests.READ)
                                    .count()
                    < readDepth;
        }
        return send.opcode == WorkRequests.WRITE
                || !peer.receives.isEmpty()
                || device.limits().iwarp();
    }

    private void start() {
        Send send = waiting.remove();
        if (send.opcode == WorkRequests.READ && device.limits().iwarp()) {
            reading.add(send);
        } else {
            carriedOut.add(carryOut(send));
        }
    }

    private Send carryOut(Send send) {
        if (isPeerGone()) {
            send.status = WorkRequests.RETRIES_EXCEEDED;
        } else if (send.inline == null && !permits(send.pieces, localAccess(send))) {
            SimFabric.require(failed, "a buffer lost its registration under a request");
            send.status = WorkRequests.LOCAL_PROTECTION;
        } else {
            send.status = send.opcode == WorkRequests.SEND ? peer.receive(tamper.apply(payload(send))) : transfer(send);
            if (send.status != WorkRequests.SUCCESS) {
                peer.enterError();
            }
        }
        return send;
    }

    private int transfer(Send send) {
        boolean reads = send.opcode == WorkRequests.READ;
        int length = length(send.pieces);
        int access = reads ? ProtectionDomain.REMOTE_READ : ProtectionDomain.REMOTE_WRITE;
        if (length > 0 && !peer.device.permits(peer.domain, send.remoteKey, true, send.remoteAddress, length, access)) {
            return WorkRequests.REMOTE_ACCESS;
        }
        List<Piece> far = length == 0 ? List.of() : List.of(new Piece(send.remoteAddress, length, send.remoteKey));
        scatter(reads ? gather(far) : payload(send), reads ? send.pieces : far);
        return WorkRequests.SUCCESS;
    }

    /** Returns the sender's status. */
    private int receive(byte[] message) {
        Receive receive = receives.poll();
        if (receive == null) {
            return WorkRequests.RECEIVER_NOT_READY;
        }
        SimFabric.require(
                permits(receive.pieces(), ProtectionDomain.LOCAL_WRITE), "a posted receive lost its registration");
        boolean fits = message.length <= length(receive.pieces());
        if (fits) {
            scatter(message, receive.pieces());
        }
        completions.add(
                receive.id(),
                fits ? WorkRequests.SUCCESS : WorkRequests.TOO_LONG,
                message.length,
                () -> unpolledReceives--);
        return fits ? WorkRequests.SUCCESS : WorkRequests.REMOTE_INVALID;
    }

    private void complete(Send send) {
        if (send.signalled || send.status != WorkRequests.SUCCESS) {
            sendCompletions++;
            completions.add(
                    send.id, send.status, length(send.pieces), () -> sendsPolled = Math.max(sendsPolled, send.ordinal));
        }
        failed |= send.status != WorkRequests.SUCCESS;
    }

    private void flush() {
        Send late = waiting.peek();
        if (late != null && late.opcode != WorkRequests.SEND && !isBlackHoled() && canCarryOut(late)) {
            carryOut(late);
        }
        carriedOut.addAll(reading);
        reading.clear();
        carriedOut.addAll(waiting);
        waiting.clear();
        for (Send send : carriedOut) {
            send.status = WorkRequests.FLUSHED;
            complete(send);
        }
        carriedOut.clear();
        receives.forEach(receive -> completions.add(receive.id(), WorkRequests.FLUSHED, 0, () -> unpolledReceives--));
        receives.clear();
    }

    private boolean permits(List<Piece> pieces, int access) {
        return pieces.stream()
                .allMatch(piece ->
                        device.permits(domain, piece.key(), false, piece.address(), piece.lengthBytes(), access));
    }

    private static List<Piece> pieces(long list, int count, int most) {
        SimFabric.require(count >= 0 && count <= most, "a request has too many pieces");
        List<Piece> pieces = new ArrayList<>();
        for (int i = 0; i < count; i++) {
            long at = list + i * WorkRequests.SGE_BYTES;
            Piece piece = new Piece(
                    WorkRequests.getLong(at + WorkRequests.SGE_ADDRESS),
                    WorkRequests.getInt(at + WorkRequests.SGE_LENGTH),
                    WorkRequests.getInt(at + WorkRequests.SGE_KEY));
            SimFabric.require(piece.lengthBytes() > 0, "an empty piece, which some devices take for 2 GiB");
            pieces.add(piece);
        }
        return pieces;
    }

    private static int length(List<Piece> pieces) {
        return pieces.stream().mapToInt(Piece::lengthBytes).sum();
    }

    private static byte[] payload(Send send) {
        return send.inline != null ? send.inline : gather(send.pieces);
    }

    private static byte[] gather(List<Piece> pieces) {
        byte[] bytes = new byte[length(pieces)];
        int done = 0;
        for (Piece piece : pieces) {
            MemorySegment.copy(piece.memory(), Wire.U8, 0, bytes, done, piece.lengthBytes());
            done += piece.lengthBytes();
        }
        return bytes;
    }

    private static void scatter(byte[] bytes, List<Piece> pieces) {
        int done = 0;
        for (Piece piece : pieces) {
            int part = Math.min(piece.lengthBytes(), bytes.length - done);
            MemorySegment.copy(bytes, done, piece.memory(), Wire.U8, 0, part);
            done += part;
        }
    }
}
