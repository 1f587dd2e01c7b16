package io.nvmf4j.target.internal.queue;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.RdmaCounters;

/**
 * A reactor with the buffers of the queue pairs that it polls. The I/O poll groups are numbered from 0. The control
 * reactor has one too, for the admin queues.
 */
public final class PollGroup {
    public static final int CONTROL = -1;

    public final int index;
    public final Reactor reactor;
    public final BufferMemory memory;

    /** The buffers for transports that need registered memory. */
    final BufferPool pool;

    final BufferPool unpinnedPool;
    public final Inbox inbox;
    public final RdmaCounters rdmaCounters = new RdmaCounters();

    /** How many queues it serves. The control reactor owns this field. */
    public int queueCount;

    public PollGroup(int index, Reactor reactor, Region region, long spareBytes) {
        this.index = index;
        this.reactor = reactor;
        this.memory = new BufferMemory(region, spareBytes);
        this.pool = new BufferPool(reactor, memory, true);
        this.unpinnedPool = new BufferPool(reactor, memory, false);
        this.inbox = new Inbox(reactor);
        reactor.execute(() -> {
            reactor.add(Poller.Stage.NETWORK, pool);
            reactor.add(Poller.Stage.NETWORK, unpinnedPool);
        });
    }
}
