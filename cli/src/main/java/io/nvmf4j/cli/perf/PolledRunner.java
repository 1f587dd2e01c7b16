package io.nvmf4j.cli.perf;

import io.nvmf4j.initiator.CompletionHandler;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;

/**
 * Runs tasks on polled queues, with no allocation for each I/O. One thread polls each queue, and the devices own the
 * queues.
 *
 * <p>The clock is read once for each poll that returns completions. That time ends the latency of those I/Os, and
 * starts the latency of the I/Os that replace them.
 */
final class PolledRunner implements TaskRunner {
    private static final Duration LONGEST_SLEEP = Duration.ofMillis(100);

    /** The polling loop returns this often. Otherwise its first exit, after the warm-up, would deoptimize it. */
    private static final long SLICE_NANOS = 1_000_000;

    private final List<PollingThread> pollers = new ArrayList<>();
    private final PerfErrors errors;

    PolledRunner(List<QueueTasks> queueTasks, int threads, PerfErrors errors) throws IOException {
        this.errors = errors;
        List<TaskQueue> queues = new ArrayList<>();
        for (QueueTasks group : queueTasks) {
            queues.add(new TaskQueue(group, errors));
        }
        for (int thread = 0; thread < threads; thread++) {
            pollers.add(new PollingThread(
                    IntStream.iterate(thread, i -> i < queues.size(), i -> i + threads)
                            .mapToObj(queues::get)
                            .toArray(TaskQueue[]::new),
                    errors));
        }
    }

    @Override
    public PerfStats run(long warmupNanos, long timeNanos) throws InterruptedException {
        pollers.forEach(poller -> poller.stats = new PerfStats());
        long measureNanos = System.nanoTime() + warmupNanos;
        CountDownLatch done = new CountDownLatch(pollers.size());
        for (PollingThread poller : pollers) {
            Thread.ofPlatform().name("nvmf4j-perf").daemon().start(() -> {
                try {
                    poller.run(measureNanos, timeNanos);
                } catch (IOException | RuntimeException | Error e) {
                    errors.add(e);
                } finally {
                    done.countDown();
                }
            });
        }
        done.await();
        PerfStats total = new PerfStats();
        pollers.forEach(poller -> total.add(poller.stats));
        return total;
    }

    /** One thread's queues. */
    private static final class PollingThread {
        private final TaskQueue[] queues;
        private final PerfErrors errors;
        PerfStats stats = new PerfStats();
        private long nowNanos;

        PollingThread(TaskQueue[] queues, PerfErrors errors) {
            this.queues = queues;
            this.errors = errors;
        }

        void run(long measureNanos, long timeNanos) throws InterruptedIOException {
            long startNanos = System.nanoTime();
            nowNanos = startNanos;
            for (TaskQueue queue : queues) {
                queue.start(nowNanos, stats);
            }
            if (measureNanos - startNanos > 0) {
                runUntil(measureNanos);
                stats.reset();
            }
            runUntil(measureNanos + timeNanos);
            for (TaskQueue queue : queues) {
                queue.refilling = false;
            }
            while (isBusy()) {
                turn();
            }
            stats.extendTo(nowNanos - measureNanos);
            if (nowNanos - measureNanos < 0) {
                stats.reset();
            }
        }

        private void runUntil(long deadlineNanos) throws InterruptedIOException {
            while (nowNanos - deadlineNanos < 0 && !errors.any() && isBusy()) {
                runSlice(nowNanos + Math.min(SLICE_NANOS, deadlineNanos - nowNanos));
            }
        }

        private void runSlice(long deadlineNanos) throws InterruptedIOException {
            while (nowNanos - deadlineNanos < 0) {
                turn();
            }
        }

        private void turn() throws InterruptedIOException {
            boolean alone = queues.length == 1;
            boolean idle = true;
            for (TaskQueue queue : queues) {
                if ((alone ? queue.io.await(queue, LONGEST_SLEEP) : queue.io.poll(queue)) > 0) {
                    nowNanos = queue.endBatch();
                    idle = false;
                }
            }
            if (idle) {
                // Sleeping on one queue would delay the others. Yield, so that a target on the same core can run.
                Thread.yield();
                nowNanos = System.nanoTime();
            }
        }

        private boolean isBusy() {
            for (TaskQueue queue : queues) {
                if (queue.io.pending() > 0) {
                    return true;
                }
            }
            return false;
        }
    }

    /** A queue and its tasks. A tag is a task's index. */
    private static final class TaskQueue implements CompletionHandler {
        final IoQueue io;
        boolean refilling;
        private final IoBuffer buffer;
        private final PerfTask[] tasks;
        private final PerfErrors errors;
        private PerfStats stats = new PerfStats();
        private boolean inBatch;
        private long batchNanos;
        private long runStartNanos;
        private int runLength;
        private int writes;

        TaskQueue(QueueTasks group, PerfErrors errors) throws IOException {
            this.tasks = group.tasks().toArray(PerfTask[]::new);
            this.io = group.device().openQueue(tasks.length);
            this.buffer = group.buffer();
            this.errors = errors;
        }

        void start(long nowNanos, PerfStats stats) {
            this.stats = stats;
            refilling = true;
            for (int tag = 0; tag < tasks.length; tag++) {
                submit(tasks[tag], tag, nowNanos);
            }
        }

        @Override
        public void onComplete(long tag, int status) {
            if (!inBatch) {
                inBatch = true;
                batchNanos = System.nanoTime();
            }
            PerfTask task = tasks[(int) tag];
            if (status != IoStatus.OK) {
                errors.add(
                        new IOException(task + " failed: " + IoStatus.describe(status), IoStatus.toException(status)));
                return;
            }
            if (task.startNanos != runStartNanos) {
                endRun();
                runStartNanos = task.startNanos;
            }
            runLength++;
            writes += task.write ? 1 : 0;
            task.succeeded();
            if (refilling) {
                submit(task, (int) tag, batchNanos);
            }
        }

        /** Returns the time at which the batch of completions arrived. */
        long endBatch() {
            endRun();
            stats.addWrites(writes);
            writes = 0;
            inBatch = false;
            return batchNanos;
        }

        /** Adjacent completions usually have the same start time, so one histogram update records them all. */
        private void endRun() {
            if (runLength > 0) {
                stats.record(batchNanos - runStartNanos, runLength);
                runLength = 0;
            }
        }

        private void submit(PerfTask task, int tag, long nowNanos) {
            if (!task.advance()) {
                return;
            }
            task.startNanos = nowNanos;
            boolean accepted = task.write
                    ? io.tryWrite(task.offsetBytes, buffer, task.bufferOffsetBytes, task.lengthBytes, tag)
                    : io.tryRead(task.offsetBytes, buffer, task.bufferOffsetBytes, task.lengthBytes, tag);
            if (!accepted) {
                throw new IllegalStateException("a queue of depth " + tasks.length + " was full at " + io.pending());
            }
        }
    }
}
