package io.nvmf4j.interop.faults;

import static io.nvmf4j.interop.faults.Journal.BLOCK;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.interop.lab.Await;
import io.nvmf4j.interop.lab.Shell;
import io.nvmf4j.proto.Status;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * Writers on the blocking, future and polled APIs, with flushes and durable writes. Each reads a range and checks it
 * against the journal before it writes there, so that a new write cannot hide a lost one. A full disk and a lost cache
 * are counted. Any other error is a failure.
 */
final class VerifiedLoad {
    private static final int WRITERS = 8;
    private static final int OWN_BLOCKS = Journal.BLOCKS / WRITERS;

    /** Large enough that a transfer through the bounce buffers is split. */
    private static final int MAX_BLOCKS = 40;

    private enum Step {
        READ,
        WRITE,
        WRITE_DURABLY,
        FLUSH
    }

    private interface Api {
        void run(Step step, long offset, int length) throws Exception;
    }

    final AtomicLong lostCaches = new AtomicLong();
    final AtomicLong refusedAsFull = new AtomicLong();

    volatile boolean flushes = true;

    private final BlockDevice device;
    private final Journal journal;
    private final List<Thread> threads = new ArrayList<>();
    private final List<AtomicLong> rounds = new ArrayList<>();
    private final Semaphore running = new Semaphore(WRITERS, true);
    private volatile boolean stopping;

    VerifiedLoad(BlockDevice device, Journal journal, Consumer<Throwable> onFailure) throws IOException {
        this.device = device;
        this.journal = journal;
        for (int i = 0; i < WRITERS; i++) {
            IoBuffer buffer = device.allocate(MAX_BLOCKS * BLOCK);
            MemorySegment memory = i % 3 == 0 ? MemorySegment.ofArray(new byte[MAX_BLOCKS * BLOCK]) : buffer.segment();
            Api api = i % 3 == 0 ? blocking(memory) : i % 3 == 1 ? futures(buffer) : polled(buffer);
            int firstBlock = i * OWN_BLOCKS;
            AtomicLong count = new AtomicLong();
            rounds.add(count);
            threads.add(Thread.ofVirtual().unstarted(() -> {
                try {
                    work(api, memory, firstBlock, count);
                } catch (Exception | AssertionError e) {
                    onFailure.accept(e);
                }
            }));
        }
        threads.forEach(Thread::start);
    }

    /** Waits until every writer has begun and finished a round without an error, or one has reported a failure. */
    void awaitProgress() {
        long[] before = rounds.stream().mapToLong(AtomicLong::get).toArray();
        Await.atMost(Shell.DEADLINE)
                .pollInterval(Duration.ofMillis(10))
                .until(() -> !threads.stream().allMatch(Thread::isAlive)
                        || IntStream.range(0, WRITERS)
                                .allMatch(i -> rounds.get(i).get() >= before[i] + 2));
    }

    /** Returns once no call is pending. */
    void pause() throws InterruptedException {
        running.acquire(WRITERS);
    }

    void resume() {
        running.release(WRITERS);
    }

    void stop() throws InterruptedException {
        stopping = true;
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private void work(Api api, MemorySegment memory, int firstOwnBlock, AtomicLong count) throws Exception {
        SplittableRandom random = new SplittableRandom(journal.blockWrites() + firstOwnBlock);
        while (!stopping) {
            int blocks = 1 + random.nextInt(random.nextInt(4) == 0 ? MAX_BLOCKS : 2);
            int first = firstOwnBlock + random.nextInt(OWN_BLOCKS - blocks + 1);
            long offset = (long) first * BLOCK;
            MemorySegment data = memory.asSlice(0, (long) blocks * BLOCK);
            running.acquire();
            try {
                data.fill((byte) -1);
                api.run(Step.READ, offset, blocks * BLOCK);
                journal.check(first, data);
                journal.begin(first, data);
                api.run(random.nextInt(8) == 0 ? Step.WRITE_DURABLY : Step.WRITE, offset, blocks * BLOCK);
                journal.acknowledge(first, blocks);
                if (random.nextInt(8) == 0 && flushes) {
                    api.run(Step.FLUSH, 0, 0);
                }
                count.incrementAndGet();
            } catch (CacheLostException _) {
                lostCaches.incrementAndGet();
                device.acknowledgeCacheLoss();
            } catch (CommandFailedException e) {
                if (e.nvmeStatus().orElse(0) != Status.CAPACITY_EXCEEDED) {
                    throw e;
                }
                refusedAsFull.incrementAndGet();
            } finally {
                running.release();
            }
        }
    }

    private Api blocking(MemorySegment memory) {
        return (step, offset, length) -> {
            switch (step) {
                case READ -> device.read(offset, memory.asSlice(0, length));
                case WRITE -> device.write(offset, memory.asSlice(0, length));
                case WRITE_DURABLY -> device.writeDurably(offset, memory.asSlice(0, length));
                case FLUSH -> device.flush();
            }
        };
    }

    private Api futures(IoBuffer buffer) {
        return (step, offset, length) -> {
            CompletableFuture<Void> call = switch (step) {
                case READ -> device.readAsync(offset, buffer, 0, length);
                case WRITE -> device.writeAsync(offset, buffer, 0, length);
                case WRITE_DURABLY -> device.writeDurablyAsync(offset, buffer, 0, length);
                case FLUSH -> device.flushAsync();
            };
            try {
                call.get();
            } catch (ExecutionException e) {
                throw e.getCause() instanceof IOException cause ? cause : e;
            }
        };
    }

    private Api polled(IoBuffer buffer) throws IOException {
        IoQueue queue = device.openQueue(1);
        return (step, offset, length) -> {
            boolean accepted = switch (step) {
                case READ -> queue.tryRead(offset, buffer, 0, length, 0);
                case WRITE -> queue.tryWrite(offset, buffer, 0, length, 0);
                case WRITE_DURABLY -> queue.tryWriteDurably(offset, buffer, 0, length, 0);
                case FLUSH -> queue.tryFlush(0);
            };
            List<Integer> statuses = new ArrayList<>();
            queue.await((_, status) -> statuses.add(status), Options.FOREVER);
            if (!accepted || statuses.size() != 1) {
                throw new AssertionError("one " + step + " on an idle queue gave the reports " + statuses);
            }
            IoStatus.check(statuses.getFirst());
        };
    }
}
