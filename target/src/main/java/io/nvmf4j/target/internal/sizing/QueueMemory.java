package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.TargetCosts.Memory;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.target.internal.sizing.Resource.Price;
import java.util.ArrayList;
import java.util.List;

/** The memory that the queues of all transports and devices share. The control reactor owns it. */
public final class QueueMemory {
    static final int FULL_ENTRIES = 256;
    static final String FEWER_QUEUES = "disconnect a host, connect with a lower --nr-io-queues, or ";

    /** The heap that the target and a transport use. A controller fits in the allowance of its first two queues. */
    private static final int HEAP_BYTES_PER_ENTRY = 600;

    private static final int HEAP_BYTES_PER_QUEUE = 8 << 10;

    /** Queues get shorter until at least this many can be pinned. */
    private static final int WANTED_PINNED_QUEUES = 64;

    /** Queues also get shorter until at least this many fit in memory. */
    private static final int WANTED_QUEUES = 512;

    /** What Linux and our library ask for by default. RDMA queues get this short to make room for a thousand hosts. */
    private static final int USUAL_ENTRIES = 128;

    final TargetSizing sizing;

    private final Resource heap;
    private final Resource offHeap;
    private final Resource pinned;

    public QueueMemory(TargetSizing sizing) {
        this.sizing = sizing;
        TargetSizing.QueueShares shares = sizing.queues();
        String memory = Text.bytes(sizing.limits().totalBytes()) + " of memory";
        String moreMemory = memory + " allows no more: " + FEWER_QUEUES
                + "give the target more (MemoryMax= in a systemd unit, --memory for Docker)";
        String heapName = "a heap of " + Text.bytes(sizing.limits().heapBytes());
        String moreHeap =
                heapName + " allows no more: " + FEWER_QUEUES + "raise -Xmx (for nvmf4j, in NVMF4J_JAVA_OPTS)";
        boolean heapMayGrow = sizing.limits().heapBytes() <= sizing.limits().totalBytes() / 2;
        String memlock = "the memlock limit of " + Text.bytes(sizing.memlockBytes());
        this.heap = new Resource(heapName, shares.heapBytes(), heapMayGrow ? moreHeap : moreMemory);
        this.offHeap = new Resource(memory, shares.nativeBytes(), moreMemory);
        this.pinned = new Resource(
                memlock, shares.pinnedBytes(), sizing.devices(), memlock + " allows no more. " + LockedMemory.REMEDY);
    }

    /** The largest queues of which enough fit. There is no need for more than {@code maxQueues}. */
    int fitEntries(TargetCosts costs, boolean pins, int inCapsuleBytes, int maxQueues) {
        int entries = Math.min(FULL_ENTRIES, costs.maxEntries(sizing.poolBytes(), inCapsuleBytes));
        while (entries > Fabrics.ADMIN_QUEUE_ENTRIES) {
            int wanted = pins && entries > USUAL_ENTRIES ? QueueBudget.CAPACITY_FOR_RESERVE : WANTED_QUEUES;
            if (prices(costs, pins, entries, inCapsuleBytes).stream()
                    .allMatch(price -> price.queuesAlone()
                            >= (price.resource() == pinned ? WANTED_PINNED_QUEUES : Math.min(maxQueues, wanted)))) {
                break;
            }
            entries = Integer.highestOneBit(entries - 1);
        }
        return entries;
    }

    List<Price> prices(TargetCosts costs, boolean pins, int entries, int inCapsuleBytes) {
        Memory queue = costs.ofQueue(entries, sizing.poolBytes(), inCapsuleBytes);
        Memory reactor = costs.ofReactor(sizing.poolBytes(), inCapsuleBytes);
        Memory control = costs.ofReactor(sizing.adminPoolBytes(), inCapsuleBytes);
        int reactors = sizing.reactors();
        List<Price> prices = new ArrayList<>();
        if (pins) {
            prices.add(
                    new Price(pinned, queue.pinnedBytes(), reactors * reactor.pinnedBytes() + control.pinnedBytes()));
        }
        prices.add(new Price(offHeap, queue.nativeBytes(), reactors * reactor.nativeBytes() + control.nativeBytes())
                .forAtLeastTwo());
        prices.add(new Price(heap, HEAP_BYTES_PER_QUEUE + (long) entries * HEAP_BYTES_PER_ENTRY, 0).forAtLeastTwo());
        return prices;
    }

    /** Names the limits that the buffer pools are sized to. */
    String poolLimit() {
        return sizing.memlockShrankPools() ? pinned.name : offHeap.name + " and " + heap.name;
    }
}
