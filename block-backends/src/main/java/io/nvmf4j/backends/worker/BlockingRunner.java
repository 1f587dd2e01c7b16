package io.nvmf4j.backends.worker;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Runs requests by calling a backend's blocking methods. One worker thread owns it.
 *
 * <p>The backend sees only a copy of the data, in memory that the garbage collector frees. So it may use the segment
 * from any thread, and a segment that it keeps can reach neither unmapped memory nor another backend's data.
 */
final class BlockingRunner implements WorkerPool.Runner {
    private final Backend backend;
    private final QuietLog failures;
    private final AtomicReference<@Nullable Throwable> flushFailure;
    private MemorySegment buffer = MemorySegment.NULL;

    /** Slices from the start of the buffer, indexed by length in sectors. They are cached because slicing allocates. */
    private @Nullable MemorySegment[] views = new MemorySegment[0];

    /** @param flushFailure holds what a flush threw, until a later one succeeds */
    BlockingRunner(Backend backend, QuietLog failures, AtomicReference<@Nullable Throwable> flushFailure) {
        this.flushFailure = flushFailure;
        this.backend = backend;
        this.failures = failures;
    }

    @Override
    public int run(BackendRequest request) {
        try {
            perform(request);
            return 0;
        } catch (IOException e) {
            failures.problem(request.operation.name(), e);
            return errnoOf(e);
        }
    }

    private void perform(BackendRequest request) throws IOException {
        Span data = request.data;
        switch (request.operation) {
            case READ -> {
                MemorySegment view = view(data.lengthBytes()).fill((byte) 0);
                backend.read(request.offsetBytes, view);
                MemorySegment.copy(view, 0, data.region().segment(), data.offsetBytes(), data.lengthBytes());
            }
            case WRITE -> {
                MemorySegment view = view(data.lengthBytes());
                MemorySegment.copy(data.region().segment(), data.offsetBytes(), view, 0, data.lengthBytes());
                backend.write(request.offsetBytes, view);
            }
            case WRITE_ZEROES -> backend.writeZeroes(request.offsetBytes, request.lengthBytes);
            case DISCARD -> backend.discard(request.offsetBytes, request.lengthBytes);
            case FLUSH -> flush();
        }
        if (request.needsSync()) {
            flush();
        }
    }

    /** A successful flush clears only an earlier failure, not one that another thread had while it ran. */
    private void flush() throws IOException {
        Throwable earlier = flushFailure.get();
        try {
            backend.flush();
        } catch (IOException | RuntimeException e) {
            flushFailure.set(e);
            throw e;
        }
        flushFailure.compareAndSet(earlier, null);
    }

    private MemorySegment view(int lengthBytes) {
        int index = lengthBytes / BlockChecks.MIN_BLOCK_SIZE;
        if (index >= views.length) {
            long sizeBytes = Long.highestOneBit(2L * Math.max(lengthBytes, Region.PAGE_BYTES) - 1);
            buffer = Arena.ofAuto().allocate(sizeBytes, Region.PAGE_BYTES);
            views = new MemorySegment[(int) (sizeBytes / BlockChecks.MIN_BLOCK_SIZE) + 1];
        }
        MemorySegment view = views[index];
        if (view == null) {
            view = buffer.asSlice(0, lengthBytes);
            views[index] = view;
        }
        return view;
    }

    /** The JDK reports a full disk only by the system's error text. */
    private static int errnoOf(IOException failure) {
        String message = String.valueOf(failure.getMessage());
        return message.contains(Errno.describe(Errno.ENOSPC)) || message.contains(Errno.describe(Errno.EDQUOT))
                ? Errno.ENOSPC
                : Errno.EIO;
    }
}
