package io.nvmf4j.rdma.target;

import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.proto.fabrics.RdmaPrivateData;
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
 * The target's side of connection set-up, and the connection manager's events afterwards. The control reactor owns it.
 * The queue's owner creates the queue and posts its receives before the connection is accepted. So a command that
 * arrives before the ESTABLISHED event is served like any other.
 */
final class PassiveConnection {
    private final TransportContext context;
    private final TargetMemory memory;
    private final CmConnection connection;
    private final int hostReadDepth;
    private @Nullable Reactor owner;
    private @Nullable String lostReason;
    private volatile boolean established;

    /** Set on a set-up thread, and passed on through mailboxes. */
    private @Nullable Prepared prepared;

    /** Only the owner's thread touches it. */
    private @Nullable RdmaTargetQueue queue;

    private record Prepared(QueuePairResources resources, int poolKey, int readDepth) {}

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
            String reason = lostReason == null && failure != null ? RdmaErrors.setUpFailure(failure) : lostReason;
            if (reason == null) {
                owner = admitted.owner();
                owner.execute(
                        () -> attach(admitted, Objects.requireNonNull(prepared)),
                        cause -> onAttachFailed(admitted, cause));
            } else {
                failOpen(admitted, reason);
            }
        });
    }

    private void failOpen(Acceptor.Admitted admitted, String reason) {
        connection.steps.run(
                () -> rejectAndRelease(RdmaPrivateData.NO_RESOURCES),
                admitted.owner(),
                _ -> admitted.handler().onOpenFailed(reason));
    }

    /** Runs on the queue's owner. */
    private void onAttachFailed(Acceptor.Admitted admitted, RuntimeException cause) {
        if (queue == null) {
            failOpen(admitted, "internal error: " + cause);
        } else {
            queue.fail("internal error: " + cause, DisconnectKind.ERROR);
        }
    }

    private void prepare(Acceptor.Admitted admitted) throws IOException {
        RdmaDevice device = connection.id().device();
        ProtectionDomain domain = memory.domain(device, connection);
        MemoryRegistration pool =
                memory.pool(device, admitted.pool(), context.platform().lockedMemory(), connection);
        QueuePairLayout layout = QueuePairLayout.ofTarget(admitted.entries(), admitted.inCapsuleBytes());
        prepared = new Prepared(
                connection.createQueuePair(device, domain, layout, admitted.owner()),
                pool.localKey(),
                Math.min(hostReadDepth, device.limits().initiatorDepth()));
    }

    /** Runs on the queue's owner. */
    private void attach(Acceptor.Admitted admitted, Prepared created) {
        RdmaTargetQueue opened =
                new RdmaTargetQueue(connection, created.resources(), admitted, created.poolKey(), this::onFirstCommand);
        queue = opened;
        admitted.handler().onOpened(opened);
        opened.start();
        Step accept = () -> {
            if (connection.isUsable()) {
                connection.id().accept(RdmaPrivateData.accept(admitted.entries()), created.readDepth());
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

    /** Runs on the queue's owner. If the last handshake packet was lost, the connection would otherwise time out. */
    private void onFirstCommand() {
        if (!established) {
            connection.steps.run(() -> {
                if (!established && connection.isUsable()) {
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
        String reason = RdmaErrors.disconnectReason(event, "host");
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
