package io.nvmf4j.rdma.target;

import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.proto.fabrics.RdmaPrivateData;
import io.nvmf4j.rdma.diagnosis.RdmaDiagnostics;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.queue.CmEventDispatcher;
import io.nvmf4j.rdma.queue.RefCounted;
import io.nvmf4j.rdma.queue.SerialExecutor;
import io.nvmf4j.rdma.queue.TransportContext;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.util.OptionalInt;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A listening {@code rdma_cm_id}. A wildcard address listens on all devices. The control reactor owns it. */
public final class RdmaListener implements TransportListener {
    private final TransportContext context;
    private final TargetMemory memory;
    private final Acceptor acceptor;
    private final CmEventDispatcher events;
    private final RefCounted<CmId> id;
    private final InetSocketAddress address;
    private final DeviceRemovalMonitor removal;
    private boolean accepting = true;
    private boolean lost;
    private @Nullable CompletableFuture<Void> closing;

    private RdmaListener(
            TransportContext context,
            TargetMemory memory,
            Acceptor acceptor,
            CmEventDispatcher events,
            InetSocketAddress wanted)
            throws IOException {
        this.context = context;
        this.memory = memory;
        this.acceptor = acceptor;
        this.events = events;
        this.id = events.createId(this::onEvent);
        try {
            id.get().listen(wanted);
        } catch (ErrnoException e) {
            id.release();
            IOException failure = Transport.listenFailure(RdmaErrors.listenFailure(e), e.errno(), e);
            throw failure instanceof BindException
                    ? failure
                    : RdmaDiagnostics.explainListen(context.verbs(), wanted.getAddress(), failure);
        }
        this.address = new InetSocketAddress(
                wanted.getAddress(), id.get().localAddress().getPort());
        this.removal =
                new DeviceRemovalMonitor(context, id.get().verbsNode(), () -> fail("the RDMA device was removed"));
    }

    public static TransportListener open(
            TransportContext context, TargetMemory memory, InetSocketAddress address, Acceptor acceptor)
            throws IOException {
        CmEventDispatcher events = null;
        try {
            events = new CmEventDispatcher(context);
            RdmaListener listener = new RdmaListener(context, memory, acceptor, events, address);
            events.start(listener::onRequest, listener::fail);
            listener.removal.start();
            return listener;
        } catch (IOException e) {
            if (events != null) {
                events.release();
            }
            throw new IOException("cannot listen on " + RdmaErrors.show(address) + " over RDMA: " + e.getMessage(), e);
        }
    }

    @Override
    public InetSocketAddress address() {
        return address;
    }

    @Override
    public void stopAccepting() {
        accepting = false;
    }

    @Override
    public CompletableFuture<Void> close() {
        if (closing == null) {
            events.stop();
            removal.stop();
            Step release = () -> {
                id.release();
                events.release();
            };
            closing = new SerialExecutor(context.platform().blocking()).submit(release, context.control());
        }
        return closing;
    }

    private void onEvent(CmEvent event) {
        if (event.type() == CmEvent.Type.DEVICE_REMOVAL || event.type() == CmEvent.Type.ADDRESS_CHANGE) {
            fail(RdmaErrors.disconnectReason(event, "host"));
        }
    }

    private void fail(String reason) {
        accepting = false;
        if (!lost) {
            lost = true;
            acceptor.onListenerLost(reason);
        }
    }

    private void onRequest(CmEvent event) {
        InetSocketAddress local = event.id().localAddress();
        InetSocketAddress remote = event.id().remoteAddress();
        PassiveConnection connection = new PassiveConnection(context, memory, events, event);
        OptionalInt fault = RdmaPrivateData.Request.fault(event.privateData());
        if (fault.isEmpty() && event.initiatorDepth() == 0) { // Even the Connect command needs an RDMA READ.
            fault = OptionalInt.of(RdmaPrivateData.INVALID_IRD);
        }
        if (fault.isPresent()) {
            connection.reject(fault.getAsInt());
            acceptor.onRejected(
                    remote, "its RDMA connection request has an " + RdmaPrivateData.describe(fault.getAsInt()));
            return;
        }
        RdmaPrivateData.Request request = RdmaPrivateData.Request.decode(event.privateData());
        Acceptor.Decision decision = null;
        try {
            if (accepting) {
                decision = acceptor.admit(
                        new Acceptor.Request(local, remote, request.queueId(), request.sendEntries(), null));
            }
        } finally {
            if (decision instanceof Acceptor.Admitted admitted) {
                connection.open(admitted);
            } else {
                connection.reject(RdmaPrivateData.NO_RESOURCES);
            }
        }
    }
}
