package io.nvmf4j.initiator.internal.device;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.initiator.internal.fake.FakeSession;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.admin.AnaLog;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Aborted connections, unanswered commands and ANA changes at random moments, while buffers and queues come and go. */
class RandomFaultsTest extends OnFakeMachine {
    private static final int WRITERS = 4;
    private static final int SPAN_BYTES = 80 * BLOCK;

    static IntStream seeds() {
        return IntStream.range(0, Integer.getInteger("nvmf4j.seeds", 40));
    }

    @ParameterizedTest
    @MethodSource("seeds")
    void endsEveryCallAndKeepsEveryAcknowledgedWrite(int seed) {
        Random random = new Random(seed);
        options.addPath(SECOND)
                .pathPolicy(PathPolicy.values()[seed % 3])
                .ioQueues(1 + seed % 2)
                .queueSize(4)
                .controllerLossTimeout(Duration.ofSeconds(seed % 5 == 0 ? 0 : 120))
                .fastIoFailTimeout(Duration.ofSeconds(20));
        open();
        List<DeviceBuffer> buffers =
                IntStream.range(0, WRITERS).mapToObj(_ -> buffer(SPAN_BYTES, 0)).toList();
        List<CompletableFuture<Void>> writes =
                new ArrayList<>(buffers.stream().map(_ -> Futures.done()).toList());
        List<CompletableFuture<?>> others = new ArrayList<>();
        for (int step = 1; step < 120; step++) {
            int writer = random.nextInt(WRITERS);
            if (writes.get(writer).isDone()) {
                check(writer, writes.get(writer), buffers.get(writer));
                buffers.get(writer).segment().fill((byte) step);
                writes.set(writer, device.writeAsync((long) writer * SPAN_BYTES, buffers.get(writer)));
            }
            others.add(
                    switch (random.nextInt(3)) {
                        case 0 -> device.flushAsync();
                        case 1 -> device.allocateAsync(BLOCK).thenCompose(DeviceBuffer::closeAsync);
                        default ->
                            device.openQueueAsync(1)
                                    .thenCompose(queue -> queue.tryFlush(0) ? queue.closeAsync() : null);
                    });
            AtomicInteger turns = new AtomicInteger(random.nextInt(8));
            machine.until(() -> turns.decrementAndGet() < 0 || others.getLast().isDone());
            disturb(random.nextBoolean() ? target : second, random);
            if (random.nextInt(4) == 0) {
                machine.run(Duration.ofMillis(1L << random.nextInt(14)));
            }
        }
        machine.until(device.closeAsync()::isDone);
        assertThat(writes).allMatch(Future::isDone);
        assertThat(others)
                .allMatch(
                        other -> other.state() == Future.State.SUCCESS || other.exceptionNow() instanceof IOException);
    }

    private void check(int writer, CompletableFuture<Void> write, DeviceBuffer buffer) {
        if (write.isCompletedExceptionally()) {
            assertThat(write.exceptionNow()).isInstanceOf(NvmeException.class);
        } else {
            assertThat(MemorySegment.ofArray(disk)
                            .asSlice((long) writer * SPAN_BYTES, SPAN_BYTES)
                            .mismatch(buffer.segment()))
                    .isEqualTo(-1);
        }
    }

    private static void disturb(FakeTarget victim, Random random) {
        switch (random.nextInt(20)) {
            case 0 -> victim.abort();
            case 1 -> victim.sessions.getLast().queues.stream().skip(1).forEach(FakeSession.FakeQueue::abort);
            case 2 -> victim.listening = false;
            case 3 -> victim.takesIoQueues = false;
            case 4 -> victim.script = _ -> random.nextInt(4) == 0;
            case 5 -> victim.anaState = AnaLog.INACCESSIBLE;
            case 6, 7, 8, 9, 10, 11 -> {
                victim.listening = victim.takesIoQueues = true;
                victim.script = _ -> false;
                victim.anaState = AnaLog.OPTIMIZED;
            }
            default -> {}
        }
    }
}
