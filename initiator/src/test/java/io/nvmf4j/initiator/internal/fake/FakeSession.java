package io.nvmf4j.initiator.internal.fake;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.Slot;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.IntStream;

/**
 * A transport that hands each command to a {@link FakeTarget}, and records every violation of its interface's rules.
 */
public final class FakeSession implements HostSession {
    public final List<FakeQueue> queues = new ArrayList<>();
    final Set<Region> regions = new LinkedHashSet<>();
    public final Set<Region> readOnly = new LinkedHashSet<>();
    public Settings settings;
    public PortListener portListener;
    public int configuration;
    public boolean closed;

    /** The outstanding Asynchronous Event Request. */
    FakeTarget.Call eventRequest;

    private final FakeTarget target;
    private final Reactor control;
    private final LockedMemory budget;
    private final Executor setUpThreads;

    FakeSession(FakeTarget target, Reactor control, FakeMachine machine) {
        this.target = target;
        this.control = control;
        this.budget = machine.lockedMemory;
        this.setUpThreads = machine.blocking();
        target.sessions.add(this);
    }

    @Override
    public CompletableFuture<Void> connect(QueueSettings settings, Reactor owner, HostQueue.Handler handler) {
        return Futures.offload(control, control, () -> {
            if (closed || !target.listening || (settings.queueId() > 0 && !target.takesIoQueues)) {
                throw new IOException("nothing listens there");
            }
            budget.reserve(pinnedBytes(settings.entries(), budget), "a queue");
            FakeQueue queue = new FakeQueue(settings, owner, handler);
            queues.add(queue);
            owner.execute(() -> handler.onOpened(queue));
            return null;
        });
    }

    @Override
    public CompletableFuture<Void> register(Region region) {
        return later(() -> {
            if (closed) {
                throw new IOException("the session was closed");
            }
            budget.reserve(region.sizeBytes(), "I/O buffers");
            regions.add(region);
            return null;
        });
    }

    @Override
    public CompletableFuture<Void> registerReadOnly(Region region) {
        readOnly.add(region);
        return register(region);
    }

    @Override
    public CompletableFuture<Void> unregister(Region region) {
        return later(() -> {
            budget.release(regions.remove(region) ? region.sizeBytes() : 0);
            return null;
        });
    }

    @Override
    public void watchPort(PortListener listener) {
        portListener = listener;
    }

    @Override
    public CompletableFuture<Void> close() {
        closed = true;
        abort();
        return later(() -> {
            regions.forEach(region -> budget.release(region.sizeBytes()));
            regions.clear();
            return null;
        });
    }

    /** About what a NIC pins for a queue: its capsules, its rings with a doorbell, and a completion queue with one. */
    static long pinnedBytes(int entries, LockedMemory budget) {
        return 5L * budget.pageBytes() + budget.wholePages((32 << 10) + entries * 768L);
    }

    void abort() {
        queues.forEach(FakeQueue::abort);
    }

    private CompletableFuture<Void> later(Callable<Void> step) {
        return Futures.offload(setUpThreads, control, step);
    }

    public final class FakeQueue implements HostQueue {
        public final QueueSettings settings;
        boolean down;
        boolean destroyed;

        private final Reactor owner;
        private final Handler handler;
        private final Slot[] slots;
        private final boolean[] busy;

        FakeQueue(QueueSettings settings, Reactor owner, Handler handler) {
            this.settings = settings;
            this.owner = owner;
            this.handler = handler;
            this.slots = IntStream.range(0, settings.entries() - 1)
                    .mapToObj(Slot::new)
                    .toArray(Slot[]::new);
            this.busy = new boolean[slots.length];
        }

        @Override
        public int slotCount() {
            return slots.length;
        }

        @Override
        public Slot slot(int index) {
            return slots[index];
        }

        @Override
        public void send(Slot slot) {
            if (down) {
                return;
            }
            target.require(!busy[slot.index], "a slot is sent only once");
            target.require(slot.data.isEmpty() || regions.contains(slot.data.region()), "data is registered");
            target.require(
                    slot.data.isEmpty() || slot.command.sendsData() || !readOnly.contains(slot.data.region()),
                    "data from the target goes to writable memory");
            busy[slot.index] = true;
            target.receive(FakeSession.this, this, slot);
        }

        void respond(Slot slot, int status, long result, MemorySegment data) {
            owner.execute(() -> {
                if (!down) {
                    if (data != null) {
                        slot.data.slice().copyFrom(data.asSlice(0, Math.min(data.byteSize(), slot.data.lengthBytes())));
                    }
                    busy[slot.index] = false;
                    slot.completion.set(result, 0, settings.queueId(), 0, status);
                    handler.onResponse(slot);
                }
            });
        }

        public void abort() {
            if (!down) {
                owner.execute(() -> handler.onDisconnected("the connection was aborted", DisconnectKind.LINK_LOST));
                disconnect();
            }
        }

        @Override
        public void disconnect() {
            if (!down) {
                down = true;
                owner.execute(handler::onDrained);
            }
        }

        @Override
        public void destroy() {
            target.require(down && !destroyed, "a queue is destroyed once, after its drain");
            destroyed = true;
            budget.release(pinnedBytes(settings.entries(), budget));
        }
    }
}
