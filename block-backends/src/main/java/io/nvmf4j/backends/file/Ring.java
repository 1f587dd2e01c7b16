package io.nvmf4j.backends.file;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.collect.IntStack;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One reactor's io_uring or libaio context, shared by all its channels with that engine. That reactor owns it. A
 * request has a slot from when it is prepared until it is reaped, and for that time the kernel owns its data.
 */
abstract class Ring implements Poller {
    static final int SLOTS = 512;

    /** Set once the kernel has stopped taking entries for good. */
    boolean broken;

    /** A number that rises with each pass over the completions. */
    long batch;

    private final Engine engine;
    private final @Nullable BackendRequest[] requests = new BackendRequest[SLOTS];
    private final @Nullable FileBackendChannel[] owners = new FileBackendChannel[SLOTS];
    private final IntStack free = IntStack.ofIndexes(SLOTS);
    private final int[] prepared = new int[SLOTS];
    private final List<FileBackendChannel> channels = new ArrayList<>();
    private int preparedCount;
    private int reapedInFlush;
    private boolean anyWaiting;
    private @Nullable Reactor reactor;
    private Selector.@Nullable Watch watch;

    Ring(Engine engine) {
        this.engine = engine;
    }

    /** Creates a ring that belongs to no reactor yet, or throws with the reason why the system allows none. */
    static Ring create(Engine engine) throws IOException {
        return engine == Engine.IO_URING ? new UringRing() : new AioRing();
    }

    /** Returns the reactor's ring for this engine, creating it if need be. It lasts until its last channel leaves. */
    static Ring of(Reactor reactor, Engine engine) throws IOException {
        if (reactor.locals().get(engine) instanceof Ring existing) {
            return existing;
        }
        Ring ring = create(engine);
        try {
            ring.watch = reactor.watch(ring.readinessFd(), (_, _) -> ring.onReady());
        } catch (IOException e) {
            ring.destroy();
            throw e;
        }
        ring.reactor = reactor;
        reactor.locals().put(engine, ring);
        reactor.add(Stage.BACKEND, ring);
        return ring;
    }

    /** Writes the kernel's entry for a request, or throws before it has changed anything. */
    abstract void prepare(int slot, FileBackendChannel channel, BackendRequest request);

    /**
     * Submits these slots, oldest first. Returns how many the kernel took, or a negated errno if it will never take the
     * first.
     */
    abstract int submit(int[] slots, int count);

    /** Calls {@link #complete} for one finished request, or returns false. That call may destroy the ring. */
    abstract boolean reapOne();

    /** A descriptor that is readable when there is something to reap. */
    abstract int readinessFd();

    abstract void destroy();

    void onReady() {}

    void join(FileBackendChannel channel) {
        channels.add(channel);
    }

    void leave(FileBackendChannel channel) {
        channels.remove(channel);
        if (channels.isEmpty()) {
            Objects.requireNonNull(watch).cancel();
            Objects.requireNonNull(reactor).locals().remove(engine);
            reactor.remove(this);
            destroy();
        }
    }

    final boolean isLastWithItsPool(FileBackendChannel channel) {
        return channels.stream().noneMatch(other -> other != channel && other.pool.equals(channel.pool));
    }

    /** A channel may hold no more slots than it leaves free, so that hung storage cannot take them all. */
    final boolean hasSlotFor(FileBackendChannel channel) {
        boolean room = channel.slotsHeld < free.size();
        anyWaiting |= !room;
        return room;
    }

    /** If it throws, the ring has not taken the request. */
    final void start(FileBackendChannel channel, BackendRequest request) {
        int slot = free.peek();
        prepare(slot, channel, request);
        free.pop();
        requests[slot] = request;
        owners[slot] = channel;
        prepared[preparedCount++] = slot;
    }

    /** The result is a count of bytes, or a negated errno. */
    final void complete(int slot, long result) {
        BackendRequest request = Objects.requireNonNull(requests[slot]);
        FileBackendChannel owner = Objects.requireNonNull(owners[slot]);
        requests[slot] = null;
        owners[slot] = null;
        free.push(slot);
        owner.onTransferred(request, result);
    }

    @Override
    public final int poll() {
        int count = reap() + reapedInFlush;
        reapedInFlush = 0;
        return count;
    }

    @Override
    public final void flush() {
        if (anyWaiting) {
            anyWaiting = false;
            for (int i = 0; i < channels.size(); i++) {
                channels.get(i).submitWaiting();
            }
        }
        if (preparedCount == 0) {
            return;
        }
        submitPrepared();
        // Cached reads are complete already, so their responses can be sent in this turn.
        int count = reap();
        if (count > 0) {
            reapedInFlush += count;
            // The turn does not count this work, and may be the last before a sleep.
            Objects.requireNonNull(reactor).wake();
        }
    }

    @Override
    public final boolean arm() {
        return preparedCount == 0;
    }

    /** The request that threw has been dealt with by its channel. The remaining requests need another turn. */
    @Override
    public final void fail(RuntimeException cause) {
        anyWaiting = true;
        Objects.requireNonNull(reactor).wake();
    }

    private void submitPrepared() {
        while (preparedCount > 0) {
            int first = prepared[0];
            int result = submit(prepared, preparedCount);
            if (result == 0) {
                return;
            }
            int taken = Math.max(result, 1);
            preparedCount -= taken;
            System.arraycopy(prepared, taken, prepared, 0, preparedCount);
            if (result < 0) {
                complete(first, 0); // The channel sees a short transfer, and passes it to a worker.
            }
        }
    }

    /** A completion may destroy the ring. No slot is in use then, so the loop does not touch it again. */
    private int reap() {
        batch++;
        int count = 0;
        while (free.size() + preparedCount < SLOTS && reapOne()) {
            count++;
        }
        return count;
    }
}
