package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.queue.DeviceCommands.Priority;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.SharedReceiveQueue;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Owns an {@code rdma_cm_id} and the resources that are created for it. It releases them in the same order, whatever
 * ended the connection. Its methods block, so callers run them on {@link #steps}, which also puts them in order.
 */
public final class CmConnection {
    private static final System.Logger LOG = System.getLogger(CmConnection.class.getName());

    /** Hears of the connection's device, on the control reactor, once the queue pair exists. */
    public interface Observer {
        /** The connection's port went down or came back. The connection itself may survive that. */
        void onPortChanged(boolean up, String reason);

        /** A fatal event has ended the connection. Its queue, if it has one yet, is told separately. */
        void onFailed(String reason);
    }

    public final SerialExecutor steps;

    private final TransportContext context;
    private final Deque<Step> releases = new ArrayDeque<>();
    private final ConnectionEvents events;
    private volatile @Nullable RefCounted<CmId> id;
    private @Nullable RcQueuePair queuePair;
    private @Nullable IOException destroyFailure;
    private boolean disconnected;
    private volatile boolean iwarp;
    private volatile String name = "a queue pair";

    /** Whether an iWARP connect is under way. Until it ends, calls on the id can wait for the network. */
    private volatile boolean connecting;

    public CmConnection(TransportContext context) {
        this.context = context;
        this.events = new ConnectionEvents(this, context.control());
        this.steps = context.newSteps(() -> {
            RefCounted<CmId> adopted = id;
            return adopted == null || connecting ? null : adopted.get().deviceName();
        });
    }

    /** Takes over one reference to the id. It does not block. */
    public void adopt(RefCounted<CmId> id) {
        this.id = id;
        onRelease(id::release);
    }

    public RefCounted<CmId> sharedId() {
        return Objects.requireNonNull(id, "the connection has no id");
    }

    public CmId id() {
        return sharedId().get();
    }

    /** Adds a step for {@link #release}, which runs the steps in reverse order. */
    public void onRelease(Step release) {
        releases.push(release);
    }

    /** Call it before {@link #createQueuePair}. It does not block. */
    public void observe(Observer added) {
        events.observe(added);
    }

    /**
     * Ends the connection when the device reports that this object has failed, such as its shared receive queue. Just
     * before, the action runs on the queue's owner. It does not block.
     */
    public void dependOn(Object element, Runnable onFailed) {
        events.dependOn(element, onFailed);
    }

    /** Creates the queue pair and its buffers. After a failure, {@link #release} frees whatever was created. */
    public QueuePairResources createQueuePair(
            RdmaDevice device, ProtectionDomain domain, QueuePairLayout wanted, Reactor owner) throws IOException {
        return createQueuePair(device, domain, wanted, null, owner);
    }

    /** The same, on a shared receive queue if the layout has one. */
    public QueuePairResources createQueuePair(
            RdmaDevice device,
            ProtectionDomain domain,
            QueuePairLayout wanted,
            @Nullable SharedReceiveQueue receives,
            Reactor owner)
            throws IOException {
        QueuePairLayout layout = wanted.fitTo(device);
        LockedMemory budget = context.platform().lockedMemory();
        Region requests = allocate(SendQueue.requestBytes(layout) + ReceiveQueue.requestBytes(layout), owner);
        MemoryRegistration capsules = MemoryRegistration.of(
                domain,
                allocate(layout.pinnedBytes(), owner),
                ProtectionDomain.LOCAL_WRITE,
                budget,
                "a queue of " + layout.receives() + " entries");
        onRelease(capsules::close);
        context.deviceName = device.name();
        OpenDevices.Shared shared = context.devices.retain(device);
        onRelease(() -> context.devices.release(device));
        Duration ackTimeout = context.settings().ackTimeout();
        if (ackTimeout != null && !device.limits().iwarp()) {
            id().ackTimeout(RdmaSettings.ackTimeoutExponent(ackTimeout));
        }
        long ringBytes = RingMemory.of(device.limits(), budget).queuePairBytes(layout.queuePairSizes(true));
        budget.reserve(ringBytes, "the rings of a queue of " + layout.receives() + " entries");
        onRelease(() -> budget.release(ringBytes));
        CompletionPoller poller = shared.completionQueues.reserve(owner, layout, receives, this, budget);
        RcQueuePair created;
        try {
            created = createWithFirstThatFits(domain, poller, receives, layout.sizesToTry(device.limits()));
        } catch (IOException e) {
            throw RdmaErrors.resourceFailure("create a queue pair on " + device.name(), e, budget);
        }
        queuePair = created;
        iwarp = device.limits().iwarp();
        name = "queue pair " + created.number() + " of " + device.name();
        int port = id().port();
        onRelease(shared.events.subscribe(
                context, created, (event, description) -> events.onEvent(event, description, owner, poller, port)));
        RcQueuePair.Sizes granted = created.granted();
        return new QueuePairResources(
                shrinkTo(granted, layout),
                created,
                granted.inlineBytes() >= layout.sendEntryBytes(),
                poller,
                capsules,
                requests);
    }

    /** Allocates memory near the queue's owner, until the connection is released. */
    public Region allocate(long sizeBytes, Reactor owner) throws IOException {
        Region region = Region.allocate(sizeBytes, owner.placement().node());
        onRelease(region::free);
        return region;
    }

    /** Requests a connection, as {@link CmId#connect} does. */
    public void connect(byte[] privateData, int responderResources) throws IOException {
        if (iwarp) {
            connecting = true;
            steps.stopCounting();
        }
        id().connect(privateData, responderResources);
    }

    /** Runs {@link #disconnect} before the device's other commands. Any thread may call it, and it does not block. */
    public CompletableFuture<Void> cut(Executor replyOn) {
        CompletableFuture<Void> done = new CompletableFuture<>();
        cut(replyOn, failure -> Futures.settle(done, failure));
        return done;
    }

    void cut(Executor replyOn, Consumer<@Nullable IOException> outcome) {
        connecting = false;
        steps.run(Priority.CUT, this::disconnect, replyOn, outcome);
    }

    /** Called on the queue's owner, which gets the queue pair's events from now on. It does not block. */
    void attach(RdmaQueue attached) {
        connecting = false;
        events.attach(attached);
    }

    /** Tells the connection manager that a message has arrived. Any thread may call it, and it does not block. */
    void notifyEstablished() {
        steps.run(() -> {
            if (isUsable()) {
                id().notifyEstablished();
            }
        });
    }

    /** Known once the queue pair exists. It does not block. */
    boolean isIwarp() {
        return iwarp;
    }

    /** Such as "queue pair 17 of mlx5_0". It does not block. */
    String name() {
        return name;
    }

    /** Whether the id can still be accepted or connected. */
    public boolean isUsable() {
        return queuePair != null && !disconnected;
    }

    /** Disconnects, and moves the queue pair to the error state. Its reactor may still be posting. Idempotent. */
    public void disconnect() {
        if (queuePair == null || disconnected) {
            return;
        }
        disconnected = true;
        id().disconnect();
        try {
            queuePair.moveToError();
        } catch (IOException e) {
            // The device may be gone. No flush will come, so the drain ends by destroying the queue pair.
            LOG.log(Level.DEBUG, e.getMessage());
        }
    }

    /** If this returns, all DMA has ended. Nothing may be posted once it is called. Idempotent. */
    void destroyQueuePair() throws IOException {
        disconnect();
        RcQueuePair closing = queuePair;
        queuePair = null;
        if (closing != null) {
            try {
                closing.close();
            } catch (IOException e) {
                destroyFailure = new IOException(
                        "the RDMA device will not let go of a queue pair (" + e.getMessage()
                                + "), so its memory is never used again: see the kernel log",
                        e);
            }
        }
        if (destroyFailure != null) {
            throw destroyFailure;
        }
    }

    /** Releases everything, the id last. If one release fails, the remaining resources are leaked. Idempotent. */
    public void release() throws IOException {
        destroyQueuePair();
        try {
            while (!releases.isEmpty()) {
                releases.pop().run();
            }
        } finally {
            releases.clear();
        }
    }

    private RcQueuePair createWithFirstThatFits(
            ProtectionDomain domain,
            CompletionPoller poller,
            @Nullable SharedReceiveQueue receives,
            List<RcQueuePair.Sizes> choices)
            throws IOException {
        for (int i = 0; ; i++) {
            try {
                return id().createQueuePair(domain, poller.completions, receives, choices.get(i));
            } catch (ErrnoException e) {
                if (e.errno() != Errno.EINVAL || i == choices.size() - 1) {
                    throw e;
                }
            }
        }
    }

    /** Some devices grant less than was asked for, without failing. Each entry needs a receive and a send. */
    private QueuePairLayout shrinkTo(RcQueuePair.Sizes granted, QueuePairLayout layout) throws IOException {
        int entries = layout.sharedReceives() > 0 ? granted.sends() : Math.min(granted.sends(), granted.receives());
        if (entries < layout.receives()) {
            throw FailureCause.DEVICE_LIMIT.failure(
                    name + " was granted " + entries + " entries, not " + layout.receives(),
                    "use a smaller --queue-size");
        }
        if (granted.receiveSges() < layout.receiveSges()) {
            throw FailureCause.DEVICE_LIMIT.failure(
                    name + " cannot receive a command and its data apart", "turn in-capsule data off");
        }
        return layout.withSendsAtMost(granted.sends(), granted.sendSges());
    }
}
