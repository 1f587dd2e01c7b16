package io.nvmf4j.rdma.sim;

import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.List;
import java.util.Queue;
import java.util.function.Function;

/**
 * The half of a queue pair that runs its send queue. A request is carried out in one step and completes in a later one,
 * and memory is read and written only when it is carried out. The queue runs in order, so it stalls at a READ beyond the
 * depth. After a move to error, one more transfer can still happen before the flush.
 */
final class Requester {
    private static final int PACKET_BYTES = 1024;

    private static final class Send {
        long id;
        long ordinal;
        int opcode;
        boolean signalled;
        List<Sge> sges;
        byte[] inline;
        Sge remote;
        Integer invalidatedKey;
        int status;
        boolean foundNoReceive;

        /** What the peer gets, once its first packet has left. */
        byte[] message;

        boolean isMessage() {
            return opcode == WorkRequests.SEND || opcode == WorkRequests.SEND_WITH_INVALIDATE;
        }

        byte[] payload() {
            return inline != null ? inline : Sge.gather(sges);
        }
    }

    Function<byte[], byte[]> tamper = Function.identity();
    int readDepth;
    int mostReads;
    long completionCount;
    long invalidations;
    boolean transfersHeld;
    boolean completionsHeld;
    boolean readsHeld;
    boolean stallsNextMessage;

    private final SimQueuePair queuePair;
    private final SimDevice device;
    private final Queue<Send> waiting = new ArrayDeque<>(0);
    private final Queue<Send> reading = new ArrayDeque<>(0);
    private final Queue<Send> carriedOut = new ArrayDeque<>(0);
    private int postedReads;
    private int startedReads;
    private long posted;
    private long polled;
    private boolean stopped;

    Requester(SimQueuePair queuePair) {
        this.queuePair = queuePair;
        this.device = queuePair.device;
    }

    void post(long request) {
        SimFabric.require(posted - polled < queuePair.granted().sends(), "a send queue overran");
        Send send = read(request);
        if (!(queuePair.isFailed() && device.has(Behaviour.LOSES_LATE_SENDS))) {
            waiting.add(send);
            postedReads += send.opcode == WorkRequests.READ ? 1 : 0;
            mostReads = Math.max(mostReads, postedReads);
        }
    }

    boolean isIdle() {
        return waiting.isEmpty() && reading.isEmpty() && carriedOut.isEmpty();
    }

    void addChoices(List<Runnable> choices) {
        if (queuePair.isCutOff()) {
            return;
        }
        if (!completionsHeld && !carriedOut.isEmpty()) {
            choices.add(() -> complete(carriedOut.remove()));
        }
        if (!transfersHeld && !waiting.isEmpty() && canCarryOut(waiting.element())) {
            choices.add(this::start);
        }
        if (!transfersHeld && !readsHeld && !reading.isEmpty()) {
            choices.add(() -> complete(carryOut(reading.remove())));
        }
    }

    void flush() {
        Send late = waiting.peek();
        if (late != null && !late.isMessage() && !queuePair.isCutOff() && canCarryOut(late)) {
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
        startedReads = 0;
        stopped = true;
    }

    private Send read(long request) {
        Send send = new Send();
        int flags = WorkRequests.getInt(request + WorkRequests.SEND_FLAGS);
        send.id = WorkRequests.getLong(request + WorkRequests.SEND_ID);
        send.ordinal = ++posted;
        send.opcode = WorkRequests.getInt(request + WorkRequests.SEND_OPCODE);
        send.signalled = (flags & WorkRequests.SIGNALLED) != 0;
        boolean reads = send.opcode == WorkRequests.READ;
        boolean writes = send.opcode == WorkRequests.WRITE;
        SimFabric.require(reads || writes || send.isMessage(), "an unknown opcode");
        SimFabric.require(
                !reads || readDepth > 0 || queuePair.isFailed() || device.has(Behaviour.IGNORES_READ_DEPTH),
                "a READ on a connection that is known to allow none");
        SimFabric.require(
                !writes || send.signalled || !device.has(Behaviour.READS_UNSIGNALLED_WRITES_LATE),
                "an unsignalled WRITE, whose buffer siw may read after later completions");
        if (send.opcode == WorkRequests.SEND_WITH_INVALIDATE) {
            boolean mishandled = device.has(Behaviour.MISHANDLES_INVALIDATE);
            SimFabric.require(
                    device.limits().memoryExtensions() && !(mishandled && (flags & WorkRequests.INLINE) != 0),
                    "a Send with Invalidate on a device that cannot do it");
            send.invalidatedKey = WorkRequests.getInt(
                    request + (mishandled ? WorkRequests.SEND_REMOTE_KEY : WorkRequests.SEND_INVALIDATE_KEY));
            invalidations++;
        }
        send.sges = Sge.readList(
                WorkRequests.getLong(request + WorkRequests.SEND_LIST),
                WorkRequests.getInt(request + WorkRequests.SEND_LIST_COUNT),
                reads && device.limits().iwarp() ? 1 : queuePair.granted().sendSges());
        send.remote = new Sge(
                WorkRequests.getLong(request + WorkRequests.SEND_REMOTE_ADDRESS),
                Sge.length(send.sges),
                WorkRequests.getInt(request + WorkRequests.SEND_REMOTE_KEY));
        if ((flags & WorkRequests.INLINE) != 0) {
            SimFabric.require(
                    !reads && Sge.length(send.sges) <= queuePair.granted().inlineBytes(), "a request cannot be inline");
            send.inline = Sge.gather(send.sges);
        } else {
            SimFabric.require(
                    queuePair.isFailed() || isRegistered(send), "a request's buffer is not registered for it");
        }
        return send;
    }

    /** On iWARP, the answer to a READ arrives as a write from the peer. */
    private boolean isRegistered(Send send) {
        int sink = ProtectionDomain.LOCAL_WRITE | (device.limits().iwarp() ? ProtectionDomain.REMOTE_WRITE : 0);
        return send.inline != null || queuePair.domain.permits(send.sges, send.opcode == WorkRequests.READ ? sink : 0);
    }

    private boolean canCarryOut(Send send) {
        if (stopped) {
            return false;
        } else if (queuePair.isPeerGone() || send.opcode == WorkRequests.WRITE) {
            return true;
        } else if (send.opcode == WorkRequests.READ) {
            return startedReads < readDepth || readDepth == 0;
        }
        SimQueuePair peer = queuePair.peer;
        boolean ready = peer.responder.hasReceive();
        if (!ready && peer.shared != null && !send.foundNoReceive) {
            send.foundNoReceive = true;
            peer.shared.notReady++;
        }
        return ready || device.limits().iwarp();
    }

    private void start() {
        Send send = waiting.element();
        if (send.isMessage() && send.message == null && sendsFirstPacket(send)) {
            return;
        }
        waiting.remove();
        startedReads += send.opcode == WorkRequests.READ ? 1 : 0;
        if (send.opcode == WorkRequests.READ && device.has(Behaviour.SENDS_PASS_READS)) {
            reading.add(send);
        } else {
            carriedOut.add(carryOut(send));
            stopped = send.status != WorkRequests.SUCCESS;
        }
    }

    /** A message of several packets takes its shared receive one step before it completes it. */
    private boolean sendsFirstPacket(Send send) {
        SimQueuePair peer = queuePair.peer;
        if (queuePair.isPeerGone()
                || peer.shared == null
                || !peer.responder.hasReceive()
                || (Sge.length(send.sges) <= PACKET_BYTES && !stallsNextMessage)
                || !isRegistered(send)) {
            return false;
        }
        send.message = message(send);
        peer.responder.begin(Arrays.copyOf(send.message, Math.min(send.message.length, PACKET_BYTES)));
        transfersHeld |= stallsNextMessage;
        stallsNextMessage = false;
        return true;
    }

    private byte[] message(Send send) {
        byte[] bytes = send.payload();
        return tamper.apply(queuePair.linuxKeys == null ? bytes : queuePair.linuxKeys.onCommand(bytes));
    }

    private Send carryOut(Send send) {
        if (queuePair.isPeerGone()) {
            send.status = WorkRequests.RETRIES_EXCEEDED;
        } else if (!isRegistered(send)) {
            SimFabric.require(queuePair.isFailed(), "a buffer lost its registration under a request");
            send.status = WorkRequests.LOCAL_PROTECTION;
        } else if (send.isMessage()) {
            byte[] message = send.message == null ? message(send) : send.message;
            send.status = queuePair.peer.responder.receive(message, send.invalidatedKey);
        } else if (send.opcode == WorkRequests.READ && readDepth == 0) {
            send.status = WorkRequests.REMOTE_INVALID;
        } else if (send.opcode == WorkRequests.READ) {
            send.status = queuePair.peer.responder.read(send.remote, send.sges);
        } else {
            send.status = queuePair.peer.responder.write(send.payload(), send.remote);
        }
        return send;
    }

    private void complete(Send send) {
        if (send.opcode == WorkRequests.READ) {
            postedReads--;
            startedReads--;
        }
        if (send.signalled || send.status != WorkRequests.SUCCESS) {
            completionCount++;
            queuePair.completions.add(
                    queuePair,
                    send.id,
                    send.status,
                    Sge.length(send.sges),
                    false,
                    () -> polled = Math.max(polled, send.ordinal));
        }
        if (send.status != WorkRequests.SUCCESS) {
            queuePair.enterError();
        }
    }
}
