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
 * Owns a connection id and everything that is made for it, and gives it all back in one order whatever ended the
 * connection. Its methods block, so they are called from steps on {@link #steps}, which also orders them.
 */
public final class CmConnection {
    private static final System.Logger LOG = System.getLogger(CmConnection.class.getName());

    public final SerialExecutor steps;

    private final TransportContext context;
    private final Deque<Step> releases = new ArrayDeque<>();
    private @Nullable RefCounted<CmId> id;
    private @Nullable RcQueuePair queuePair;
    private @Nullable IOException stuck;
    private boolean cut;

    public CmConnection(TransportContext context) {
        this.context = context;
        this.steps = new SerialExecutor(context.platform().blocking());
    }

    /** Takes over one use of the id. It does not block. */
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

    /** Adds to what {@link #release} undoes, last in first out. */
    public void onRelease(Step release) {
        releases.push(release);
    }

    /** Makes the queue pair with its buffers. After a failure, {@link #release} gives back whatever was made. */
    public QueuePairResources equip(RdmaDevice device, ProtectionDomain domain, QueuePairLayout wanted, Reactor owner)
            throws IOException {
        QueuePairLayout shape = wanted.fitTo(device);
        LockedMemory budget = context.platform().lockedMemory();
        Region requests = allocate(SendQueue.requestBytes(shape) + ReceiveQueue.requestBytes(shape));
        MemoryRegistration capsules = MemoryRegistration.of(
                domain,
                allocate(shape.pinnedBytes()),
                ProtectionDomain.LOCAL_WRITE,
                budget,
                "a queue of " + shape.receives() + " entries");
        onRelease(capsules::close);
        try {
            CompletionPoller poller = context.pollers().reserve(owner, device, shape.sends() + shape.receives(), this);
            RcQueuePair.Sizes sizes = shape.queuePairSizes();
            boolean inline = true;
            try {
                queuePair = id().createQueuePair(domain, poller.completions(), sizes);
            } catch (ErrnoException e) {
                // No attribute tells how much a device takes inline.
                inline = false;
                queuePair = id().createQueuePair(domain, poller.completions(), sizes.withoutInline());
            }
            return new QueuePairResources(
                    shape, queuePair, inline, device.limits().iwarp(), poller, capsules, requests);
        } catch (IOException e) {
            throw RdmaErrors.onPinning("create a queue pair on " + device.name(), e, budget);
        }
    }

    /** Whether the id can still be accepted or connected. */
    public boolean isIntact() {
        return queuePair != null && !cut;
    }

    /** Tells the peer and moves the queue pair to error. The queue's thread may be posting meanwhile. Idempotent. */
    public void cut() {
        if (queuePair == null || cut) {
            return;
        }
        cut = true;
        id().disconnect();
        try {
            queuePair.moveToError();
        } catch (IOException e) {
            // As when the device is gone. Then no flush comes, and the drain ends by destroying the queue pair.
            LOG.log(Level.DEBUG, e.getMessage());
        }
    }

    /** Ends all DMA, or throws. Nothing may be posted any more. Idempotent. */
    void destroyQueuePair() throws IOException {
        cut();
        RcQueuePair doomed = queuePair;
        queuePair = null;
        if (doomed != null) {
            try {
                doomed.close();
            } catch (IOException e) {
                stuck = new IOException(
                        "the RDMA device will not let go of a queue pair (" + e.getMessage()
                                + "), so its memory is never used again: see the kernel log",
                        e);
            }
        }
        if (stuck != null) {
            throw stuck;
        }
    }

    /** Gives everything back, the id last. It stops for good at whatever the device keeps hold of. Idempotent. */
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
