package io.nvmf4j.initiator.internal.multipath;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.device.DeviceBuffer;
import io.nvmf4j.initiator.internal.device.RemoteQueue;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A device with four queues meets a controller that grants fewer. */
class FewerQueuesTest extends OnFakeMachine {
    private static final int QUEUES = 4;

    @BeforeEach
    void askForQueues() {
        options.ioQueues(QUEUES);
    }

    @Test
    void writesInDoubtMoveToTheQueueThatIsLeftOnceTheyAreFenced() {
        open();
        List<CompletableFuture<Void>> writes = unansweredWrites();
        target.grantedQueues = 1;
        target.abort();

        machine.run(Duration.ofSeconds(5));
        assertThat(state()).isEqualTo(State.OPTIMIZED);
        assertThat(target.io(Opcode.WRITE)).as("before the fence").hasSize(QUEUES);

        writes.forEach(machine::result);
        assertThat(IntStream.range(0, QUEUES)).allMatch(i -> disk[i * BLOCK] == i + 1);
        assertThat(queuesUsed()).containsOnly(1);
    }

    @Test
    void usesEveryQueueAgainOnceTheyAreGranted() {
        open();
        target.grantedQueues = 2;
        target.abort();
        machine.run(Duration.ofSeconds(1));
        assertThat(queuesUsed()).containsOnly(1, 2);

        target.grantedQueues = QUEUES;
        target.abort();
        machine.run(Duration.ofSeconds(1));
        assertThat(queuesUsed()).containsOnly(1, 2, 3, 4);
    }

    @Test
    void leavesAQueueForEachPolledQueue() {
        open();
        RemoteQueue queue = machine.result(device.openQueueAsync(1));
        target.grantedQueues = 2;
        target.abort();
        machine.run(Duration.ofSeconds(1));

        assertThat(queuesUsed()).containsOnly(1);
        List<Integer> statuses = new ArrayList<>();
        queue.tryFlush(0);
        for (int i = 0; i < 10; i++) {
            queue.poll((_, status) -> statuses.add(status));
            machine.run(Duration.ofMillis(10));
        }
        assertThat(statuses).containsExactly(IoStatus.OK);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aPolledQueueThatGetsNoneUsesTheFirstSharedOne(boolean grantedButRefused) {
        open();
        RemoteQueue queue = machine.result(device.openQueueAsync(2));
        DeviceBuffer data = buffer(2 * BLOCK, 7);
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.WRITE);
        queue.tryWrite(BLOCK, data, 0, BLOCK, 0);
        assertThat(queue.poll((_, _) -> {})).isZero();
        assertThat(held).isDone();
        target.grantedQueues = grantedButRefused ? 2 : 1;
        target.script = call -> call.queue.settings.queueId() > 1 && call.refuse(Status.INVALID_FIELD);
        target.abort();

        assertThat(statusOf(queue)).isEqualTo(IoStatus.OK);
        assertThat(machine.now()).as("fenced, and no more").isBetween(Duration.ofSeconds(12), Duration.ofSeconds(13));
        data.segment().fill((byte) 0);
        queue.tryRead(0, data, 0, 2 * BLOCK, 0);
        assertThat(statusOf(queue)).isEqualTo(IoStatus.OK);
        assertThat(data.segment().get(Wire.U8, BLOCK)).isEqualTo((byte) 7);
        queue.tryFlush(0);
        assertThat(statusOf(queue)).isEqualTo(IoStatus.OK);

        queue.tryWriteZeroes(BLOCK, BLOCK, 0);
        machine.result(queue.closeAsync());
        assertThat(disk).containsOnly(0);
    }

    @Test
    void aPolledQueueGetsItsOwnBackWhenAnotherCloses() {
        open();
        RemoteQueue first = machine.result(device.openQueueAsync(1));
        RemoteQueue last = machine.result(device.openQueueAsync(1));
        target.grantedQueues = 2;
        target.abort();
        machine.run(Duration.ofSeconds(1));
        assertThat(queueUsedBy(last)).isOne();

        machine.result(first.closeAsync());
        machine.run(Duration.ofSeconds(2));
        assertThat(queueUsedBy(last)).isEqualTo(2);
    }

    @Test
    void aPolledFlushReachesAControllerOnWhichItHasNoQueue() {
        second.grantedQueues = 1;
        options.ioQueues(1).addPath(SECOND).pathPolicy(PathPolicy.ROUND_ROBIN);
        open();
        RemoteQueue queue = machine.result(device.openQueueAsync(1));
        machine.result(write(1));
        machine.result(write(2));

        queue.tryFlush(0);
        assertThat(statusOf(queue)).isEqualTo(IoStatus.OK);
        assertThat(second.io(Opcode.FLUSH)).isNotEmpty();
    }

    private int queueUsedBy(RemoteQueue queue) {
        queue.tryFlush(0);
        assertThat(statusOf(queue)).isEqualTo(IoStatus.OK);
        return target.io(Opcode.FLUSH).getLast().queue.settings.queueId();
    }

    @Test
    void failsOverToASecondPathThatGrantsFewer() {
        second.grantedQueues = 1;
        options.addPath(SECOND);
        open();
        assertThat(device.paths()).extracting(PathStatus::state).containsOnly(State.OPTIMIZED);

        target.listening = false;
        target.abort();

        IntStream.range(0, QUEUES).forEach(_ -> machine.result(read()));
        assertThat(second.io(Opcode.READ)).hasSize(QUEUES);
    }

    @Test
    void everyFlushThatMovesStillReportsALostCache() {
        open();
        machine.result(write(1));
        target.listening = false;
        target.abort();
        machine.run(Duration.ofSeconds(1));
        List<CompletableFuture<Void>> flushes =
                IntStream.range(0, QUEUES).mapToObj(_ -> device.flushAsync()).toList();
        machine.run(Duration.ZERO);

        target.grantedQueues = 1;
        target.listening = true;

        flushes.forEach(flush -> machine.failure(flush, CacheLostException.class));
    }

    @Test
    void withoutAPathEachQueueStillSaysThatItMayHaveWritten() {
        options.controllerLossTimeout(Duration.ofSeconds(30));
        open();
        List<CompletableFuture<Void>> writes = unansweredWrites();
        target.listening = false;
        target.abort();

        assertThat(writes)
                .allMatch(write ->
                        machine.failure(write, ConnectionLostException.class).mayHaveWritten());
    }

    /** One on each queue. */
    private List<CompletableFuture<Void>> unansweredWrites() {
        target.script = call -> call.isIo(Opcode.WRITE);
        List<CompletableFuture<Void>> writes = IntStream.range(0, QUEUES)
                .mapToObj(i -> device.writeAsync((long) i * BLOCK, buffer(BLOCK, i + 1)))
                .toList();
        machine.run(Duration.ZERO);
        target.script = _ -> false;
        return writes;
    }

    private List<Integer> queuesUsed() {
        target.calls.clear();
        IntStream.range(0, 2 * QUEUES).forEach(_ -> machine.result(read()));
        return target.io(Opcode.READ).stream()
                .map(call -> call.queue.settings.queueId())
                .toList();
    }
}
