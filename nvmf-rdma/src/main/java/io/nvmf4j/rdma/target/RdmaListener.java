package io.nvmf4j.rdma.target;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.core.transport.TransportDevice;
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
import io.nvmf4j.rdma.verbs.DeviceEvent;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.net.BindException;
import java.net.InetSocketAddress;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalInt;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** A listening {@code rdma_cm_id}. A wildcard address listens on all devices. The control reactor owns it. */
public final class RdmaListener implements TransportListener {
    private final TransportContext context;
    private final TargetMemory memory;
    private final Acceptor acceptor;
    private final CmEventDispatcher events;
    private final RefCounted<CmId> id;
    private final InetSocketAddress address;
    private final SerialExecutor steps;
    private final ListenerMonitor monitor;
    private final Step unsubscribe;

    /** The requests whose device is still being queried. */
    private final Map<CmId, CompletableFuture<Void>> undecided = new HashMap<>();

    private boolean accepting = true;
    private boolean lost;
    private @Nullable CompletableFuture<Void> closing;

    private RdmaListener(
            TransportContext context,
            TargetMemory memory,
            Acceptor acceptor,
            CmEventDispatcher events,
            Settings settings)
            throws IOException {
        InetSocketAddress wanted = settings.address();
        this.context = context;
        this.memory = memory;
        this.acceptor = acceptor;
        this.events = events;
        this.id = events.createId(this::onEvent);
        RdmaDevice device;
        try {
            if (settings.typeOfService() >= 0) {
                id.get().typeOfService(settings.typeOfService());
            }
            id.get().listen(wanted);
            device = id.get().deviceName() == null ? null : id.get().device();
        } catch (ErrnoException e) {
            id.release();
            IOException failure = Transport.listenFailure(RdmaErrors.listenFailure(e), e.errno(), e);
            throw failure instanceof BindException
                    ? failure
                    : RdmaDiagnostics.explainListen(context.verbs(), wanted.getAddress(), failure);
        }
        this.address = new InetSocketAddress(
                wanted.getAddress(), id.get().localAddress().getPort());
        this.steps = new SerialExecutor(context.platform().blocking());
        this.monitor = new ListenerMonitor(context.control(), steps, events, id.get(), wanted.getAddress(), this::fail);
        this.unsubscribe = device == null ? () -> {} : context.subscribe(device, this::onDeviceEvent);
    }

    public static TransportListener open(
            TransportContext context, TargetMemory memory, Settings settings, Acceptor acceptor) throws IOException {
        CmEventDispatcher events = null;
        try {
            // A listener may serve several devices, so its events wait for none of them.
            events = new CmEventDispatcher(
                    context, new SerialExecutor(context.platform().blocking()));
            RdmaListener listener = new RdmaListener(context, memory, acceptor, events, settings);
            events.start(listener::onRequest, listener::fail);
            listener.monitor.start();
            return listener;
        } catch (IOException e) {
            if (events != null) {
                events.release();
            }
            throw new IOException(
                    "cannot listen on " + RdmaErrors.show(settings.address()) + " over RDMA: " + e.getMessage(), e);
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
            accepting = false;
            events.stop();
            monitor.stop();
            Step release = () -> {
                unsubscribe.run();
                id.release();
                events.release();
            };
            closing = Futures.all(undecided.values()).thenCompose(_ -> steps.submit(release, context.control()));
        }
        return closing;
    }

    private void onEvent(CmEvent event) {
        if (event.type() == CmEvent.Type.DEVICE_REMOVAL || event.type() == CmEvent.Type.ADDRESS_CHANGE) {
            fail(RdmaErrors.disconnectReason(event, "host"));
        }
    }

    /** Runs on a set-up thread. */
    private void onDeviceEvent(DeviceEvent event, String description) {
        if (event.type() == DeviceEvent.Type.DEVICE_FATAL) {
            context.control().execute(() -> fail(description));
        } else if (event.type() == DeviceEvent.Type.GID_CHANGE || event.type() == DeviceEvent.Type.PORT_ERR) {
            context.control().execute(monitor::check);
        }
    }

    private void fail(String reason) {
        accepting = false;
        if (!lost && closing == null) {
            lost = true;
            acceptor.onListenerLost(reason);
        }
    }

    private void onRequest(CmEvent event) {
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
        CompletableFuture<Void> decided = new CompletableFuture<>();
        undecided.put(event.id(), decided);
        AtomicReference<@Nullable RdmaDevice> found = new AtomicReference<>();
        context.newSteps(event.id()::deviceName)
                .run(() -> found.set(event.id().device()), context.control(), failure -> {
                    try {
                        if (failure == null) {
                            admit(connection, event, Objects.requireNonNull(found.get()));
                        } else {
                            connection.reject(RdmaPrivateData.NO_RESOURCES);
                            acceptor.onRejected(remote, "cannot query its RDMA device (" + failure.getMessage() + ")");
                        }
                    } finally {
                        undecided.remove(event.id());
                        decided.complete(null);
                    }
                });
    }

    private void admit(PassiveConnection connection, CmEvent event, RdmaDevice device) {
        RdmaPrivateData.Request request = RdmaPrivateData.Request.decode(event.privateData());
        TargetCosts costs = new RdmaTargetCosts(
                device.limits(),
                context.settings().sharedReceiveQueues(),
                context.platform().lockedMemory());
        Acceptor.Request asked = new Acceptor.Request(
                event.id().localAddress(),
                event.id().remoteAddress(),
                request.queueId(),
                request.sendEntries(),
                new TransportDevice(device.name(), device.numaNode(), costs));
        Acceptor.Decision decision = null;
        try {
            if (accepting) {
                decision = acceptor.admit(asked);
            }
        } finally {
            if (decision instanceof Acceptor.Admitted admitted) {
                connection.open(admitted, () -> acceptor.onDeviceFull(asked));
            } else {
                connection.reject(RdmaPrivateData.NO_RESOURCES);
            }
        }
    }
}
