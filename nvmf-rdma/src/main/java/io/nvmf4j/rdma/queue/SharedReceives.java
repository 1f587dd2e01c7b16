package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.collect.IntStack;
import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.RdmaCounters;
import io.nvmf4j.core.transport.RdmaCounters.Counter;
import io.nvmf4j.proto.Command;
import io.nvmf4j.rdma.diagnosis.RdmaErrors;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import io.nvmf4j.rdma.verbs.SharedReceiveQueue;
import io.nvmf4j.rdma.verbs.WorkRequests;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;

/**
 * A shared receive queue with its buffers and work requests. A set-up thread opens and closes it, and one reactor uses
 * it in between. Only as many buffers are posted as the caller wants, so that a few queues keep to a few cached buffers.
 *
 * <p>A message takes a buffer with its first packet. If the rest never comes, the buffer may never complete: SoftRoCE
 * does not even flush it. Devices take buffers in the order of posting, so each request carries a sequence number, and
 * one that a later request has overtaken counts as missing. It is never posted again, since it may yet be filled.
 */
public final class SharedReceives {
    private static final long STRIDE = WorkRequests.RECEIVE_BYTES + 2 * WorkRequests.SGE_BYTES;

    public final SharedReceiveQueue queue;
    public final CapsuleBuffers capsules;

    private final Deque<Step> releases;
    private final long requests;
    private final IntStack free;

    /** These count from the start, and wrap. */
    private int postedCount;

    private int takenCount;
    private int completedCount;
    private int reportedCount;

    private SharedReceives(
            SharedReceiveQueue queue, CapsuleBuffers capsules, int key, Region requestMemory, Deque<Step> releases) {
        this.queue = queue;
        this.capsules = capsules;
        this.releases = releases;
        this.requests = requestMemory.address();
        this.free = IntStack.ofIndexes(capsules.count);
        for (int buffer = 0; buffer < capsules.count; buffer++) {
            long request = requests + buffer * STRIDE;
            long sges = request + WorkRequests.RECEIVE_BYTES;
            long data = capsules.region.address() + capsules.dataOffset(buffer);
            WorkRequests.putLong(request + WorkRequests.RECEIVE_LIST, sges);
            WorkRequests.putInt(request + WorkRequests.RECEIVE_LIST_COUNT, sges(capsules.inCapsuleBytes));
            WorkRequests.putSge(sges, capsules.commandAddress(buffer), Command.BYTES, key);
            WorkRequests.putSge(sges + WorkRequests.SGE_BYTES, data, capsules.inCapsuleBytes, key);
        }
    }

    /** It blocks. {@code access} is that of a buffer pool, and {@code node} a NUMA node or -1. */
    public static SharedReceives open(
            RdmaDevice device,
            ProtectionDomain domain,
            int count,
            int inCapsuleBytes,
            int access,
            int node,
            LockedMemory budget)
            throws IOException {
        String purpose = "a shared receive queue on " + device.name();
        Deque<Step> releases = new ArrayDeque<>();
        try {
            Region requests = Region.allocate(count * STRIDE, node);
            releases.push(requests::free);
            Region region = Region.allocate(CapsuleBuffers.sizeBytes(count, inCapsuleBytes), node);
            releases.push(region::free);
            MemoryRegistration registration = MemoryRegistration.of(domain, region, access, budget, purpose);
            releases.push(registration::close);
            long ringBytes = RingMemory.of(device.limits(), budget).sharedReceiveQueueBytes(count);
            budget.reserve(ringBytes, purpose);
            releases.push(() -> budget.release(ringBytes));
            SharedReceiveQueue queue;
            try {
                queue = domain.createSharedReceiveQueue(count, sges(inCapsuleBytes));
            } catch (IOException e) {
                throw RdmaErrors.resourceFailure("create " + purpose, e, budget);
            }
            releases.push(queue::close);
            CapsuleBuffers capsules = new CapsuleBuffers(region, count, inCapsuleBytes);
            return new SharedReceives(queue, capsules, registration.localKey(), requests, releases);
        } catch (IOException e) {
            release(releases);
            throw e;
        }
    }

    /** The scatter/gather entries of each receive. */
    public static int sges(int inCapsuleBytes) {
        return inCapsuleBytes > 0 ? 2 : 1;
    }

    /** Returns the buffer of a completed request. The caller has it until {@link #free}. */
    public int onCompleted(long id) {
        int sequence = WorkRequestIds.tag(id);
        if (Integer.compareUnsigned(sequence - takenCount, postedCount - takenCount) < 0) {
            takenCount = sequence + 1;
        }
        completedCount++;
        return WorkRequestIds.number(id);
    }

    public void free(int buffer) {
        free.push(buffer);
    }

    /** How many buffers messages are known to have taken without completing. */
    public int missingCount() {
        return takenCount - completedCount;
    }

    /** Counts the completions since the last call, and returns whether there were any. */
    public boolean countCompletions(RdmaCounters counters) {
        int count = completedCount - reportedCount;
        reportedCount = completedCount;
        counters.add(Counter.SHARED_RECEIVES, count);
        return count != 0;
    }

    /** Posts free buffers until this many wait for a message. Returns 0 or an error number. */
    public int fill(int wantedCount, RdmaCounters counters) {
        int count = Math.min(wantedCount - (postedCount - takenCount), free.size());
        if (count <= 0) {
            return 0;
        }
        long first = 0;
        for (int i = count - 1; i >= 0; i--) {
            int buffer = free.pop();
            long request = requests + buffer * STRIDE;
            long id = WorkRequestIds.of(postedCount + i, buffer, WorkRequestIds.SHARED_RECEIVE);
            WorkRequests.putLong(request + WorkRequests.RECEIVE_ID, id);
            WorkRequests.putLong(request + WorkRequests.RECEIVE_NEXT, first);
            first = request;
        }
        postedCount += count;
        counters.add(Counter.RECEIVE_DOORBELLS, 1);
        return queue.postReceive(first);
    }

    /** It blocks. All of its queue pairs must have been destroyed. */
    public void close() throws IOException {
        release(releases);
    }

    private static void release(Deque<Step> releases) throws IOException {
        while (!releases.isEmpty()) {
            releases.pop().run();
        }
    }
}
