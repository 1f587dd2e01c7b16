package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Owns an {@code rdma_cm_id} and the resources that are created for it. It releases them in the same order, whatever
 * ended the connection. Its methods block, so callers run them on {@link #steps}, which also puts them in order.
 */
public final class CmConnection {
    private static final System.Logger LOG = System.getLogger(CmConnection.class.getName());

    public final SerialExecutor steps;

    private final TransportContext context;
    private final Deque<Step> releases = new ArrayDeque<>();
    private @Nullable RefCounted<CmId> id;
    private @Nullable RcQueuePair queuePair;
    private @Nullable IOException destroyFailure;
    private boolean disconnected;

    public CmConnection(TransportContext context) {
        this.context = context;
        this.steps = new SerialExecutor(context.platform().blocking());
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

    /** Creates the queue pair and its buffers. After a failure, {@link #release} frees whatever was created. */
    public QueuePairResources createQueuePair(
            RdmaDevice device, ProtectionDomain domain, QueuePairLayout wanted, Reactor owner) throws IOException {
        QueuePairLayout layout = wanted.fitTo(device);
        LockedMemory budget = context.platform().lockedMemory();
        Region requests = allocate(SendQueue.requestBytes(layout) + ReceiveQueue.requestBytes(layout));
        MemoryRegistration capsules = MemoryRegistration.of(
                domain,
                allocate(layout.pinnedBytes()),
                ProtectionDomain.LOCAL_WRITE,
                budget,
                "a queue of " + layout.receives() + " entries");
        onRelease(capsules::close);
        try {
            CompletionPoller poller =
                    context.completionQueues().reserve(owner, device, layout.sends() + layout.receives(), this);
            boolean inline = true;
            try {
                queuePair = id().createQueuePair(domain, poller.completions, null, layout.queuePairSizes(inline));
            } catch (ErrnoException e) {
                // No device attribute gives the limit for inline data, so try again without it.
                inline = false;
                queuePair = id().createQueuePair(domain, poller.completions, null, layout.queuePairSizes(inline));
            }
            return new QueuePairResources(
                    layout, queuePair, inline, device.limits().iwarp(), poller, capsules, requests);
        } catch (IOException e) {
            throw RdmaErrors.resourceFailure("create a queue pair on " + device.name(), e, budget);
        }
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

    private Region allocate(long sizeBytes) throws IOException {
        Region region = Region.allocate(sizeBytes);
        onRelease(region::free);
        return region;
    }
}
