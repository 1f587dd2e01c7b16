package io.nvmf4j.interop.linux;

import com.sun.management.ThreadMXBean;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CompletionHandler;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;

/**
 * A program that serves a file and does rounds of I/O on a polled queue. It prints what the main thread and the
 * target's data reactors allocated in each round. It ends after several rounds in a row that allocate nothing, or at a
 * timeout. Its arguments are the listener's URI and the file. The main thread owns it.
 */
public final class AllocationProbe implements CompletionHandler {
    static final int CLEAN_ROUNDS = 4;
    static final int ROUND_OPERATIONS = 500;

    private static final Duration TIMEOUT = Duration.ofMinutes(3);
    private static final int DEPTH = 16;
    private static final int SMALL_BYTES = 4 << 10;
    private static final int LARGE_BYTES = 32 << 10;
    private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();

    private final IoQueue queue;
    private final IoBuffer buffer;
    private int submitted;
    private int firstFailure = IoStatus.OK;

    private AllocationProbe(IoQueue queue, IoBuffer buffer) {
        this.queue = queue;
        this.buffer = buffer;
    }

    public static void main(String[] args) throws IOException {
        Subsystem subsystem = Subsystem.builder("nqn.2026-12.org.example:probe")
                .allowAnyHost()
                .namespace(Backends.file(Path.of(args[1]))
                        .createWithSize(DEPTH * LARGE_BYTES)
                        .open())
                .build();
        // In the emulated guest, a JVM's first connection can take longer than the default timeouts.
        Options options = Options.builder()
                .connectTimeout(TIMEOUT)
                .keepAliveTimeout(TIMEOUT)
                .build();
        try (Target target = Target.builder()
                        .listen(URI.create(args[0]))
                        .reactors(1)
                        .subsystem(subsystem)
                        .start();
                BlockDevice device = BlockDevice.open(target.devices().getFirst(), options);
                IoBuffer buffer = device.allocate(DEPTH * LARGE_BYTES);
                IoQueue queue = device.openQueue(DEPTH)) {
            new AllocationProbe(queue, buffer).measure();
        }
    }

    private void measure() throws IOException {
        long[] reactors = Thread.getAllStackTraces().keySet().stream()
                .filter(thread -> thread.getName().matches("nvmf4j-target-\\d+"))
                .mapToLong(Thread::threadId)
                .toArray();
        if (reactors.length == 0 || !THREADS.isThreadAllocatedMemoryEnabled()) {
            throw new IllegalStateException("there is nothing to measure");
        }
        long startNanos = System.nanoTime();
        int cleanRounds = 0;
        while (cleanRounds < CLEAN_ROUNDS && System.nanoTime() - startNanos < TIMEOUT.toNanos()) {
            long targetBefore = allocatedBytes(reactors);
            long hostBefore = THREADS.getCurrentThreadAllocatedBytes();
            round();
            long hostBytes = THREADS.getCurrentThreadAllocatedBytes() - hostBefore;
            long targetBytes = allocatedBytes(reactors) - targetBefore;
            System.out.println(
                    submitted + " operations: host " + hostBytes + " bytes, target " + targetBytes + " bytes");
            cleanRounds = hostBytes == 0 && targetBytes == 0 ? cleanRounds + 1 : 0;
        }
    }

    private static long allocatedBytes(long[] threads) {
        return Arrays.stream(THREADS.getThreadAllocatedBytes(threads)).sum();
    }

    private void round() throws IOException {
        submitted = 0;
        for (int slot = 0; slot < DEPTH; slot++) {
            submit(slot);
        }
        while (queue.pending() > 0) {
            queue.await(this, TIMEOUT);
        }
        IoStatus.check(firstFailure);
    }

    /**
     * Alternates reads and writes. A small write has in-capsule data, and the target fetches the data of a large one.
     */
    private void submit(long slot) {
        long offset = slot * LARGE_BYTES;
        int length = submitted % 8 < 2 ? LARGE_BYTES : SMALL_BYTES;
        boolean accepted = submitted % 2 == 0
                ? queue.tryWrite(offset, buffer, offset, length, slot)
                : queue.tryRead(offset, buffer, offset, length, slot);
        if (!accepted) {
            throw new IllegalStateException("the queue is full below its depth");
        }
        submitted++;
    }

    @Override
    public void onComplete(long slot, int status) {
        if (firstFailure == IoStatus.OK) {
            firstFailure = status;
        }
        if (submitted < ROUND_OPERATIONS) {
            submit(slot);
        }
    }
}
