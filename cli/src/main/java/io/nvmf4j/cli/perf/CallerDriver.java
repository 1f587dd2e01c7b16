package io.nvmf4j.cli.perf;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CountDownLatch;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Drives each job as an application's caller would: from a virtual thread of its own, or as a chain of futures. A caller
 * belongs to that thread, or to the one that completed its last future.
 */
final class CallerDriver implements Driver {
    /** Latencies go to the shared tally in batches: a histogram for each of thousands of callers would fill the heap. */
    private static final int BATCH = 64;

    private final List<Lane> lanes;
    private final boolean blocking;
    private final Faults faults;

    CallerDriver(List<Lane> lanes, boolean blocking, Faults faults) {
        this.lanes = lanes;
        this.blocking = blocking;
        this.faults = faults;
    }

    @Override
    public Tally run(long warmupNanos, long timeNanos) throws InterruptedException {
        Tally tally = new Tally();
        CountDownLatch done = new CountDownLatch(
                lanes.stream().mapToInt(lane -> lane.jobs().size()).sum());
        Period period = new Period(System.nanoTime() + warmupNanos, timeNanos, tally, done);
        for (Lane lane : lanes) {
            for (Job job : lane.jobs()) {
                Caller caller = new Caller(lane, job, period);
                if (blocking) {
                    Thread.ofVirtual().name("nvmf4j-perf").start(caller::runBlocking);
                } else {
                    caller.runAsync();
                }
            }
        }
        done.await();
        return tally;
    }

    /** The tally is guarded by its own monitor. */
    private record Period(long measureNanos, long timeNanos, Tally tally, CountDownLatch done) {}

    private final class Caller implements BiConsumer<@Nullable Void, @Nullable Throwable> {
        private final BlockDevice device;
        private final IoBuffer buffer;
        private final MemorySegment data;
        private final Job job;
        private final Period period;
        private final long[] latenciesNanos = new long[BATCH];
        private int count;
        private int writes;

        /** When the last operation ended, counted from the end of the warm-up. */
        private long elapsedNanos = -1;

        Caller(Lane lane, Job job, Period period) {
            this.device = lane.device();
            this.buffer = lane.buffer();
            this.data = buffer.segment().asSlice(job.bufferOffsetBytes, job.lengthBytes);
            this.job = job;
            this.period = period;
        }

        void runBlocking() {
            try {
                while (begin()) {
                    if (job.write) {
                        device.write(job.offsetBytes, data);
                    } else {
                        device.read(job.offsetBytes, data);
                    }
                    end();
                }
                finish(null);
            } catch (IOException | RuntimeException | Error e) {
                finish(e);
            }
        }

        /** It loops over futures that are already done, since a callback on each would overflow the stack. */
        @SuppressWarnings("FutureReturnValueIgnored") // accept sees the failure, and throws nothing
        void runAsync() {
            try {
                while (begin()) {
                    CompletableFuture<Void> future = job.write
                            ? device.writeAsync(job.offsetBytes, buffer, job.bufferOffsetBytes, job.lengthBytes)
                            : device.readAsync(job.offsetBytes, buffer, job.bufferOffsetBytes, job.lengthBytes);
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
            if (elapsedNanos >= period.timeNanos() || faults.any() || !job.advance()) {
                return false;
            }
            job.startNanos = System.nanoTime();
            return true;
        }

        private void end() {
            long nowNanos = System.nanoTime();
            elapsedNanos = nowNanos - period.measureNanos();
            if (elapsedNanos >= 0) {
                writes += job.write ? 1 : 0;
                latenciesNanos[count++] = nowNanos - job.startNanos;
                if (count == BATCH) {
                    publish();
                }
            }
            job.succeeded();
        }

        private void publish() {
            Tally tally = period.tally();
            synchronized (tally) {
                for (int i = 0; i < count; i++) {
                    tally.record(latenciesNanos[i], 1);
                }
                tally.addWrites(writes);
                tally.extendTo(elapsedNanos);
            }
            count = 0;
            writes = 0;
        }

        private void finish(@Nullable Throwable failure) {
            if (failure != null) {
                faults.add(
                        failure instanceof CompletionException && failure.getCause() != null
                                ? failure.getCause()
                                : failure);
            }
            publish();
            period.done().countDown();
        }
    }
}
