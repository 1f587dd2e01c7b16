package io.nvmf4j.rdma;

import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.Listener;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.proto.RdmaPrivateData;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.util.OptionalInt;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A listening id, on one device or, with a wildcard address, on all of them. The control reactor owns it. */
final class RdmaListener implements Listener {
    private final Context context;
    private final TargetMemory memory;
    private final Acceptor acceptor;
    private final Events events;
    private final Counted<CmId> id;
    private final InetSocketAddress address;
    private final RemovalWatch removal;
    private boolean accepting = true;
    private boolean lost;
    private @Nullable CompletableFuture<Void> closing;

    private RdmaListener(
            Context context, TargetMemory memory, Acceptor acceptor, Events events, InetSocketAddress wanted)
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
            IOException failure = Transport.listenFailure(Advice.onListening(e), e.errno(), e);
            throw failure instanceof BindException
                    ? failure
                    : Examiner.onListening(context.verbs(), wanted.getAddress(), failure);
        }
        this.address = new InetSocketAddress(
                wanted.getAddress(), id.get().localAddress().getPort());
        this.removal = new RemovalWatch(context, id.get().verbsNode(), () -> lose("the RDMA device was removed"));
    }

    static Listener open(Context context, TargetMemory memory, InetSocketAddress address, Acceptor acceptor)
            throws IOException {
        Events events = null;
        try {
            events = new Events(context);
            RdmaListener listener = new RdmaListener(context, memory, acceptor, events, address);
            events.start(listener::onRequest, listener::lose);
            listener.removal.start();
            return listener;
        } catch (IOException e) {
            if (events != null) {
                events.release();
            }
            throw new IOException("cannot listen on " + Advice.show(address) + " over RDMA: " + e.getMessage(), e);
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
            closing = new Serial(context.platform().blocking()).submit(release, context.control());
        }
        return closing;
    }

    private void onEvent(CmEvent event) {
        if (event.type() == CmEvent.Type.DEVICE_REMOVAL || event.type() == CmEvent.Type.ADDRESS_CHANGE) {
            lose(Advice.onEnding(event, "host"));
        }
    }

    private void lose(String reason) {
        accepting = false;
        if (!lost) {
            lost = true;
            acceptor.onListenerLost(reason);
        }
    }

    private void onRequest(CmEvent event) {
        InetSocketAddress local = event.id().localAddress();
        InetSocketAddress remote = event.id().remoteAddress();
        Inbound inbound = new Inbound(context, memory, events, event);
        OptionalInt fault = RdmaPrivateData.Request.fault(event.privateData());
        if (fault.isEmpty() && event.initiatorDepth() == 0) { // Even Connect needs an RDMA READ.
            fault = OptionalInt.of(RdmaPrivateData.INVALID_IRD);
        }
        if (fault.isPresent()) {
            inbound.reject(fault.getAsInt());
            acceptor.onRejected(
                    remote, "its RDMA connection request has an " + RdmaPrivateData.describe(fault.getAsInt()));
            return;
        }
        RdmaPrivateData.Request request = RdmaPrivateData.Request.decode(event.privateData());
        Acceptor.Decision decision = null;
        try {
            if (accepting) {
                decision =
                        acceptor.admit(new Acceptor.Request(local, remote, request.queueId(), request.sendEntries()));
            }
        } finally {
            if (decision instanceof Acceptor.Admitted admitted) {
                inbound.open(admitted);
            } else {
                inbound.reject(RdmaPrivateData.NO_RESOURCES);
            }
        }
    }
}
