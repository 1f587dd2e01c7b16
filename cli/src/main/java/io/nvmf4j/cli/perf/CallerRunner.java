package io.nvmf4j.cli.perf;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Runs each task as an application would: with blocking calls on its own virtual thread, or as a chain of futures. A
 * {@link Caller} belongs to that thread, or to the thread that completed its last future.
 */
record CallerRunner(List<QueueTasks> queueTasks, boolean blocking, PerfErrors errors) implements TaskRunner {
    /** Callers add latencies to the shared stats in batches. A histogram for each of thousands would fill the heap. */
    private static final int BATCH = 64;

    @Override
    public PerfStats run(long warmupNanos, long timeNanos) throws InterruptedException {
        PerfStats stats = new PerfStats();
        CountDownLatch done = new CountDownLatch(
                queueTasks.stream().mapToInt(group -> group.tasks().size()).sum());
        Period period = new Period(System.nanoTime() + warmupNanos, timeNanos, stats, done);
        for (QueueTasks group : queueTasks) {
            for (PerfTask task : group.tasks()) {
                Caller caller = new Caller(group, task, period);
                if (blocking) {
                    Thread.ofVirtual().name("nvmf4j-perf").start(caller::runBlocking);
                } else {
                    caller.runAsync();
                }
            }
        }
        done.await();
        return stats;
    }

    /** Callers synchronize on {@code stats}. */
    private record Period(long measureNanos, long timeNanos, PerfStats stats, CountDownLatch done) {}

    private final class Caller implements BiConsumer<@Nullable Void, @Nullable Throwable> {
        private final BlockDevice device;
        private final IoBuffer buffer;
        private final MemorySegment data;
        private final PerfTask task;
        private final Period period;
        private final long[] latenciesNanos = new long[BATCH];
        private int count;
        private int writes;

        /** When the last operation ended, counted from the end of the warm-up. */
        private long elapsedNanos = -1;

        Caller(QueueTasks group, PerfTask task, Period period) {
            this.device = group.device();
            this.buffer = group.buffer();
            this.data = buffer.segment().asSlice(task.bufferOffsetBytes, task.lengthBytes);
            this.task = task;
            this.period = period;
        }

        void runBlocking() {
            try {
                while (begin()) {
                    if (task.write) {
                        device.write(task.offsetBytes, data);
                    } else {
                        device.read(task.offsetBytes, data);
                    }
                    end();
                }
                finish(null);
            } catch (IOException | RuntimeException | Error e) {
                finish(e);
            }
        }

        /** Futures that are already done are handled in the loop, because nested callbacks would overflow the stack. */
        @SuppressWarnings("FutureReturnValueIgnored") // accept sees the failure, and throws nothing
        void runAsync() {
            try {
                while (begin()) {
                    CompletableFuture<Void> future = task.write
                            ? device.writeAsync(task.offsetBytes, buffer, task.bufferOffsetBytes, task.lengthBytes)
                            : device.readAsync(task.offsetBytes, buffer, task.bufferOffsetBytes, task.lengthBytes);
                    if (!future.isDone()) {
                        future.whenComplete(this);
                        return;
                    }
                    future.join();
                    end();
                }
                finish(null);
            } catch (RuntimeException | Error e) {
                finish(e);
            }
        }

        @Override
        public void accept(@Nullable Void result, @Nullable Throwable failure) {
            if (failure != null) {
                finish(failure);
                return;
            }
            try {
                end();
            } catch (RuntimeException | Error e) {
                finish(e);
                return;
            }
            runAsync();
        }

        private boolean begin() {
            if (elapsedNanos >= period.timeNanos() || errors.any() || !task.advance()) {
                return false;
            }
            task.startNanos = System.nanoTime();
            return true;
        }

        private void end() {
            long nowNanos = System.nanoTime();
            elapsedNanos = nowNanos - period.measureNanos();
            if (elapsedNanos >= 0) {
                writes += task.write ? 1 : 0;
                latenciesNanos[count++] = nowNanos - task.startNanos;
                if (count == BATCH) {
                    publish();
                }
            }
            task.succeeded();
        }

        private void publish() {
            PerfStats stats = period.stats();
            synchronized (stats) {
                for (int i = 0; i < count; i++) {
                    stats.record(latenciesNanos[i], 1);
                }
                stats.addWrites(writes);
                stats.extendTo(elapsedNanos);
            }
            count = 0;
            writes = 0;
        }

        private void finish(@Nullable Throwable failure) {
            if (failure != null) {
                errors.add(Futures.cause(failure));
            }
            publish();
            period.done().countDown();
        }
    }
}
