package io.nvmf4j.rdma.sim;

import io.nvmf4j.rdma.verbs.DeviceEvent;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;

/**
 * The half of a queue pair that serves its peer: it receives messages, and checks and carries out READs and WRITEs. Each
 * method for the peer returns the peer's status.
 */
final class Responder {
    @SuppressWarnings("ArrayRecordComponent") // It is never compared.
    private record LateWrite(SimRegion region, Sge to, byte[] bytes) {}

    boolean sendsNoReadData;

    private final SimQueuePair queuePair;
    private final SimDevice device;
    private final SimSharedReceiveQueue shared;
    private final Queue<Receive> receives = new ArrayDeque<>(0);
    private final List<LateWrite> lateWrites = new ArrayList<>();
    private final Runnable onPolled;

    /** The shared receive that the first packet of an unfinished message took. */
    private Receive taken;

    private int unpolled;

    Responder(SimQueuePair queuePair) {
        this.queuePair = queuePair;
        this.device = queuePair.device;
        this.shared = queuePair.shared;
        this.onPolled = shared == null ? () -> unpolled-- : () -> shared.outstanding--;
    }

    void post(long request) {
        SimFabric.require(shared == null, "a receive was posted to a queue pair that has a shared receive queue");
        SimFabric.require(unpolled++ < queuePair.granted().receives(), "a receive queue overran");
        Receive receive = Receive.read(request, queuePair.granted().receiveSges(), queuePair.domain);
        if (!(queuePair.isFailed() && device.has(Behaviour.LOSES_LATE_RECEIVES))) {
            receives.add(receive);
        }
    }

    boolean hasReceive() {
        return taken != null || (shared == null ? !receives.isEmpty() : !shared.isEmpty());
    }

    boolean hasWorkToFlush() {
        return taken != null || !receives.isEmpty();
    }

    /** The first packet of a longer message arrives. A shared receive must be there. */
    void begin(byte[] firstPacket) {
        taken = shared.take();
        requireRegistered(taken);
        Sge.scatter(firstPacket, taken.sges());
    }

    /** The key is null for a plain Send. */
    int receive(byte[] message, Integer invalidatedKey) {
        landWrites();
        Receive receive = taken != null ? taken : shared != null ? shared.take() : receives.poll();
        taken = null;
        if (receive == null) {
            return refuse(WorkRequests.RECEIVER_NOT_READY, DeviceEvent.Type.QP_FATAL);
        }
        requireRegistered(receive);
        if (message.length > Sge.length(receive.sges())) {
            complete(receive, WorkRequests.TOO_LONG, message.length);
            queuePair.enterError();
            return WorkRequests.REMOTE_INVALID;
        }
        if (queuePair.linuxKeys != null) {
            queuePair.linuxKeys.onResponse(message, invalidatedKey);
        } else if (invalidatedKey != null) {
            complete(receive, WorkRequests.FLUSHED, 0);
            return refuse(WorkRequests.REMOTE_ACCESS, DeviceEvent.Type.QP_ACCESS_ERR);
        }
        Sge.scatter(message, receive.sges());
        complete(receive, WorkRequests.SUCCESS, message.length);
        return WorkRequests.SUCCESS;
    }

    int read(Sge from, List<Sge> to) {
        landWrites();
        if (from.lengthBytes() > 0 && !sendsNoReadData) {
            if (reach(from, ProtectionDomain.REMOTE_READ) == null) {
                return refuse(WorkRequests.REMOTE_ACCESS, DeviceEvent.Type.QP_ACCESS_ERR);
            }
            Sge.scatter(Sge.gather(List.of(from)), to);
        }
        return WorkRequests.SUCCESS;
    }

    boolean isWritable(Sge range) {
        return reach(range, ProtectionDomain.REMOTE_WRITE) != null;
    }

    int write(byte[] bytes, Sge to) {
        if (bytes.length > 0) {
            SimRegion region = reach(to, ProtectionDomain.REMOTE_WRITE);
            if (region == null) {
                return refuse(WorkRequests.REMOTE_ACCESS, DeviceEvent.Type.QP_ACCESS_ERR);
            }
            lateWrites.add(new LateWrite(region, to, bytes));
            if (!device.has(Behaviour.RELAXES_ORDER) || (region.access & ProtectionDomain.RELAXED_ORDERING) == 0) {
                landWrites();
            }
        }
        return WorkRequests.SUCCESS;
    }

    void flush() {
        landWrites();
        if (taken != null && device.has(Behaviour.LOSES_CUT_RECEIVES)) {
            shared.lose();
        } else if (taken != null) {
            complete(taken, WorkRequests.FLUSHED, 0);
        }
        taken = null;
        receives.forEach(receive -> complete(receive, WorkRequests.FLUSHED, 0));
        receives.clear();
    }

    void destroy() {
        if (!device.dead) {
            landWrites();
        }
        if (taken != null) {
            shared.lose();
        }
    }

    private void landWrites() {
        for (LateWrite write : lateWrites.reversed()) {
            if (!write.region().closed) {
                Sge.scatter(write.bytes(), List.of(write.to()));
            }
        }
        lateWrites.clear();
    }

    private SimRegion reach(Sge range, int access) {
        SimRegion region = queuePair.linuxKeys == null
                ? queuePair.domain.byRemoteKey(range.key())
                : queuePair.linuxKeys.reach(range.key(), range.address(), range.lengthBytes());
        return region != null && region.permits(range.address(), range.lengthBytes(), access) ? region : null;
    }

    private int refuse(int status, DeviceEvent.Type event) {
        if (device.has(Behaviour.REPORTS_RESPONDER_ERRORS)) {
            queuePair.fail(event);
        } else {
            queuePair.enterError();
        }
        return status;
    }

    private void requireRegistered(Receive receive) {
        SimDomain domain = shared == null ? queuePair.domain : shared.domain;
        SimFabric.require(
                domain.permits(receive.sges(), ProtectionDomain.LOCAL_WRITE), "a posted receive lost its registration");
    }

    private void complete(Receive receive, int status, int lengthBytes) {
        queuePair.completions.add(queuePair, receive.id(), status, lengthBytes, shared != null, onPolled);
    }
}
