package io.nvmf4j.rdma.target;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.rdma.queue.CmConnection;
import io.nvmf4j.rdma.queue.MemoryRegistration;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * The memory through which one iWARP queue's data passes, registered in the queue's own protection domain. It is the
 * only memory of the target that a peer can write to. The connection's steps register and release it, and whatever is
 * left goes with the connection.
 */
final class StagingMemory {
    /** What every queue has from the start, half for each direction. */
    static final int FIRST_BYTES = 4 * Region.PAGE_BYTES;

    private static final System.Logger LOG = System.getLogger(StagingMemory.class.getName());

    /** A registered range, whose size is a power of two. */
    record Area(MemoryRegistration registration, long address, int sizeBytes) {
        int key() {
            return registration.localKey();
        }
    }

    /** The bytes of larger areas that the queues of this reactor and device may have. */
    final HostShares shares;

    private final CmConnection connection;
    private final ProtectionDomain domain;
    private final int access;
    private final int node;
    private final LockedMemory budget;
    private final List<MemoryRegistration> registrations = new ArrayList<>();
    private final MemoryRegistration first;

    /** It blocks. {@code access} is that of a buffer pool. */
    StagingMemory(
            CmConnection connection,
            ProtectionDomain domain,
            int access,
            int node,
            LockedMemory budget,
            HostShares shares)
            throws IOException {
        this.connection = connection;
        this.domain = domain;
        this.access = access;
        this.node = node;
        this.budget = budget;
        this.shares = shares;
        connection.onRelease(() -> {
            while (!registrations.isEmpty()) {
                close(registrations.getLast());
            }
        });
        this.first = open(FIRST_BYTES, true);
    }

    Area firstArea(boolean forReads) {
        return new Area(first, first.region().address() + (forReads ? 0 : FIRST_BYTES / 2), FIRST_BYTES / 2);
    }

    /** Registers a further area without blocking. The outcome gets null if that fails. */
    void register(int sizeBytes, boolean forReads, Reactor replyOn, Consumer<@Nullable Area> outcome) {
        AtomicReference<@Nullable Area> area = new AtomicReference<>();
        connection.steps.run(
                () -> {
                    MemoryRegistration opened = open(sizeBytes, forReads);
                    area.set(new Area(opened, opened.region().address(), sizeBytes));
                },
                replyOn,
                failure -> {
                    if (failure != null) {
                        LOG.log(Level.DEBUG, failure.getMessage());
                    }
                    outcome.accept(area.get());
                });
    }

    /** Releases a further area without blocking. No request may be using it. */
    void release(Area area) {
        connection.steps.run(() -> close(area.registration()));
    }

    private MemoryRegistration open(int sizeBytes, boolean forReads) throws IOException {
        Region region = Region.allocate(sizeBytes, node);
        try {
            int rights = forReads ? access | ProtectionDomain.REMOTE_WRITE : access;
            registrations.add(MemoryRegistration.of(domain, region, rights, budget, "an iWARP queue's data"));
            return registrations.getLast();
        } catch (IOException e) {
            region.free();
            throw e;
        }
    }

    private void close(MemoryRegistration registration) throws IOException {
        registration.close();
        registrations.remove(registration);
        registration.region().free();
    }
}
