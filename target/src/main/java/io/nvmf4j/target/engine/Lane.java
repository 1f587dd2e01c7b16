package io.nvmf4j.target.engine;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;

/** A reactor with its buffers. The I/O lanes are numbered from 0; the control reactor's lane serves admin queues. */
final class Lane {
    static final int CONTROL = -1;

    final int index;
    final Reactor reactor;
    final BufferMemory memory;

    /** For transports that pin their memory. */
    final BufferPool pool;

    final BufferPool unpinnedPool;
    final Claim.Inbox claims;

    /** How many queues it serves. The control reactor owns this field. */
    int queueCount;

    Lane(int index, Reactor reactor, Region region, long spareBytes) {
        this.index = index;
        this.reactor = reactor;
        this.memory = new BufferMemory(region, spareBytes);
        this.pool = new BufferPool(reactor, memory, true);
        this.unpinnedPool = new BufferPool(reactor, memory, false);
        this.claims = new Claim.Inbox(reactor);
        reactor.execute(() -> {
            reactor.add(Poller.Stage.NETWORK, pool);
            reactor.add(Poller.Stage.NETWORK, unpinnedPool);
        });
    }
}
