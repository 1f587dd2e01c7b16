package io.nvmf4j.interop.sim.storage;

import static io.nvmf4j.interop.sim.world.World.MICROSECOND;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.interop.sim.world.World;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/**
 * A large disk for the transfers of slow hosts. It stores nothing. Every 32 KiB begins with a stamp of its offset and
 * the rest is ignored, which keeps large transfers cheap.
 */
public final class BulkBackend extends SimulatedBackend {
    public static final int STAMP_EVERY_BYTES = 32 << 10;
    public static final long SIZE_BYTES = 1L << 30;

    public final int number;

    private final World world;
    private final List<Runnable> held = new ArrayList<>();
    private boolean hung;

    public BulkBackend(World world, int number) {
        this.number = number;
        this.world = world;
    }

    public static void stamp(MemorySegment data, long offsetBytes) {
        for (long at = 0; at < data.byteSize(); at += STAMP_EVERY_BYTES) {
            data.set(JAVA_LONG_UNALIGNED, at, ~(offsetBytes + at));
        }
    }

    public static boolean isStamped(MemorySegment data, long offsetBytes) {
        for (long at = 0; at < data.byteSize(); at += STAMP_EVERY_BYTES) {
            if (data.get(JAVA_LONG_UNALIGNED, at) != ~(offsetBytes + at)) {
                return false;
            }
        }
        return true;
    }

    /** While it hangs, no request ends. */
    public void hang(boolean on) {
        hung = on;
        if (!hung) {
            held.forEach(Runnable::run);
            held.clear();
        }
    }

    @Override
    protected void start(BackendRequest request, Reactor reactor) {
        if (hung) {
            held.add(() -> start(request, reactor));
            return;
        }
        world.after(world.random.nextLong(100 * MICROSECOND), () -> {
            if (request.operation == BackendRequest.Operation.READ) {
                stamp(request.data.slice(), request.offsetBytes);
            } else if (request.operation == BackendRequest.Operation.WRITE
                    && !isStamped(request.data.slice(), request.offsetBytes)) {
                world.fail("misplaced data: a large disk was given other data at " + request.offsetBytes);
            }
            reactor.execute(() -> request.onComplete(0));
        });
    }

    @Override
    public void flush() {}

    @Override
    public void close() {}

    @Override
    public long sizeBytes() {
        return SIZE_BYTES;
    }

    @Override
    public int blockSize() {
        return 512;
    }

    @Override
    public String identity() {
        return "large disk " + number;
    }
}
