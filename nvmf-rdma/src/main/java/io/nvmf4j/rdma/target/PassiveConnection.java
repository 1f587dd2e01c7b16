package io.nvmf4j.rdma.target;

import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.proto.fabrics.RdmaPrivateData;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.CmEventDispatcher;
import io.nvmf4j.rdma.queue.TransportContext;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The target's side of connection set-up, and the connection manager's events afterwards. The control reactor owns it.
 * The queue's owner creates the queue and posts its receives before the connection is accepted. So a command that
 * arrives before the ESTABLISHED event is served like any other.
 */
final class PassiveConnection {
    private static final System.Logger LOG = System.getLogger(PassiveConnection.class.getName());
    private static final int RNR_TIMER_640_MICROSECONDS = 12;
    private static final int INTEL_VENDOR = 0x8086;

    private final TransportContext context;
    private final TargetMemory memory;
    private final CmConnection connection;
    private final CmEvent request;
    private @Nullable Reactor owner;
    private @Nullable String lostReason;
    private volatile boolean established;

    /** Set on a set-up thread, and passed on through mailboxes. */
    private @Nullable TargetQueueSetup prepared;

    /** Only the owner's thread touches it. */
    private @Nullable RdmaTargetQueue queue;

    PassiveConnection(TransportContext context, TargetMemory memory, CmEventDispatcher events, CmEvent request) {
        this.context = context;
        this.memory = memory;
        this.request = request;
        this.connection = new CmConnection(context);
        connection.adopt(events.adopt(request.id(), this::onEvent));
    }

    void reject(int status) {
        connection.steps.run(() -> rejectAndRelease(status));
    }

    void open(Acceptor.Admitted admitted, Runnable onDeviceFull) {
        connection.steps.run(() -> prepare(admitted), context.control(), failure -> {
            if (failure != null && RdmaErrors.isDeviceFull(failure)) {
                onDeviceFull.run();
            }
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
        if (device.limits().initiatorDepth() == 0) {
            throw FailureCause.DEVICE_LIMIT.failure(
                    device.name() + " cannot issue RDMA READs", "listen on another device, or use TCP");
        }
        boolean admin = RdmaPrivateData.Request.decode(request.privateData()).queueId() == 0;
        prepared = memory.setUp(context, connection, admitted, admin);
    }

    /** Runs on the queue's owner. */
    private void attach(Acceptor.Admitted admitted, TargetQueueSetup setup) {
        int readDepth = readDepth(setup);
        RdmaTargetQueue opened = setup.group() == null
                ? new RdmaTargetQueue(connection, setup, readDepth, this::onFirstCommand)
                : new SharedReceiveTargetQueue(connection, setup, setup.group(), readDepth, this::onFirstCommand);
        queue = opened;
        admitted.handler().onOpened(opened);
        opened.start();
        opened.whenReadyToReceive(() -> accept(opened, setup));
    }

    private void accept(RdmaTargetQueue opened, TargetQueueSetup setup) {
        Acceptor.Admitted admitted = setup.admitted();
        Step accept = () -> {
            if (connection.isUsable()) {
                connection.id().accept(RdmaPrivateData.accept(admitted.entries()), offeredReadDepth(setup));
                if (setup.group() != null) {
                    shortenRnrTimer(setup);
                }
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

    /** A host that finds the shared receive queue empty waits this long to try again. Linux sets 655 ms. */
    private static void shortenRnrTimer(TargetQueueSetup setup) {
        try {
            setup.resources().queuePair().minRnrTimer(RNR_TIMER_640_MICROSECONDS);
        } catch (IOException e) {
            LOG.log(Level.DEBUG, e.getMessage()); // The host may have left already. Otherwise it only costs time.
        }
    }

    private int offeredReadDepth(TargetQueueSetup setup) {
        return Math.min(request.initiatorDepth(), setup.limits().initiatorDepth());
    }

    /**
     * How many RDMA READs the queue may post at once. On iWARP, irdma's request carries the wrong direction's depth, which
     * is 1 for a host that issues no READs, and its queue pair reports none. So its own limit is used, and the device holds
     * back what the host cannot serve.
     */
    private int readDepth(TargetQueueSetup setup) {
        RdmaDevice.Limits limits = setup.limits();
        return limits.iwarp() && limits.vendorId() == INTEL_VENDOR ? limits.initiatorDepth() : offeredReadDepth(setup);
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
