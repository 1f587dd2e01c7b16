package io.nvmf4j.rdma.target;

import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.proto.RdmaPrivateData;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.CmEventDispatcher;
import io.nvmf4j.rdma.queue.MemoryRegistration;
import io.nvmf4j.rdma.queue.QueuePairLayout;
import io.nvmf4j.rdma.queue.QueuePairResources;
import io.nvmf4j.rdma.queue.TransportContext;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A target's connection as the control reactor sees it, which owns it. The queue is made and its receives are posted by
 * its owner before the connection is accepted, so a command that beats the "established" event is served like any other.
 */
final class PassiveConnection {
    private final TransportContext context;
    private final TargetMemory memory;
    private final CmConnection connection;
    private final int hostReadDepth;
    private @Nullable Reactor owner;
    private @Nullable String lostReason;
    private volatile boolean established;

    /** Set on a blocking thread, and passed on through mailboxes. */
    private @Nullable Prepared prepared;

    /** Only the owner's thread touches it. */
    private @Nullable RdmaTargetQueue queue;

    private record Prepared(QueuePairResources equipment, int poolKey, int readDepth) {}

    PassiveConnection(TransportContext context, TargetMemory memory, CmEventDispatcher events, CmEvent request) {
        this.context = context;
        this.memory = memory;
        this.hostReadDepth = request.initiatorDepth();
        this.connection = new CmConnection(context);
        connection.adopt(events.adopt(request.id(), this::onEvent));
    }

    void reject(int status) {
        connection.steps.run(() -> rejectAndRelease(status));
    }

    void open(Acceptor.Admitted admitted) {
        connection.steps.run(() -> prepare(admitted), context.control(), failure -> {
            String reason = lostReason == null && failure != null ? RdmaErrors.onPreparing(failure) : lostReason;
            if (reason == null) {
                owner = admitted.owner();
                owner.execute(
                        () -> attach(admitted, Objects.requireNonNull(prepared)),
                        cause -> onAttachFailed(admitted, cause));
            } else {
                giveUp(admitted, reason);
            }
        });
    }

    private void giveUp(Acceptor.Admitted admitted, String reason) {
        connection.steps.run(
                () -> rejectAndRelease(RdmaPrivateData.NO_RESOURCES),
                admitted.owner(),
                _ -> admitted.handler().onOpenFailed(reason));
    }

    /** On the owner. */
    private void onAttachFailed(Acceptor.Admitted admitted, RuntimeException cause) {
        if (queue == null) {
            giveUp(admitted, "internal error: " + cause);
        } else {
            queue.fail("internal error: " + cause, DisconnectKind.ERROR);
        }
    }

    private void prepare(Acceptor.Admitted admitted) throws IOException {
        RdmaDevice device = connection.id().device();
        ProtectionDomain domain = memory.domain(device, connection);
        MemoryRegistration pool =
                memory.pool(device, admitted.pool(), context.platform().lockedMemory(), connection);
        QueuePairLayout shape = QueuePairLayout.ofTarget(admitted.entries(), admitted.inCapsuleBytes());
        prepared = new Prepared(
                connection.equip(device, domain, shape, admitted.owner()),
                pool.localKey(),
                Math.min(hostReadDepth, device.limits().initiatorDepth()));
    }

    /** On the owner. */
    private void attach(Acceptor.Admitted admitted, Prepared with) {
        RdmaTargetQueue opened =
                new RdmaTargetQueue(connection, with.equipment(), admitted, with.poolKey(), this::onFirstCommand);
        queue = opened;
        opened.open();
        Step accept = () -> {
            if (connection.isIntact()) {
                connection.id().accept(RdmaPrivateData.accept(admitted.entries()), with.readDepth());
            }
        };
        connection.steps.run(accept, admitted.owner(), failure -> {
            if (failure != null) {
                opened.fail(
                        "the host left before it was accepted (" + failure.getMessage() + ")",
                        DisconnectKind.LINK_LOST);
            }
        });
    }

    /** On the owner. Without this, a connection whose last handshake packet was lost would time out while in use. */
    private void onFirstCommand() {
        if (!established) {
            connection.steps.run(() -> {
                if (!established && connection.isIntact()) {
                    connection.id().notifyEstablished();
                }
            });
        }
    }

    private void onEvent(CmEvent event) {
        if (event.type() == CmEvent.Type.ESTABLISHED) {
            established = true;
            return;
        }
        String reason = RdmaErrors.onEnding(event, "host");
        lostReason = reason;
        if (owner != null) {
            DisconnectKind kind = event.type() == CmEvent.Type.DISCONNECTED
                    ? DisconnectKind.CLOSED_BY_PEER
                    : DisconnectKind.LINK_LOST;
            owner.execute(() -> {
                if (queue != null) {
                    queue.onLost(reason, kind);
                }
            });
        }
    }

    private void rejectAndRelease(int status) throws IOException {
        connection.id().reject(RdmaPrivateData.reject(status));
        connection.release();
    }
}
