package io.nvmf4j.initiator.internal.multipath;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.device.RemoteQueue;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.initiator.internal.model.Outcome;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The timers of a path and the retries of a command, checked to the second on a simulated clock. */
class ReconnectAndRetryTest extends OnFakeMachine {
    @Test
    void keepsAnIdleControllerAliveAndNoticesSilence() {
        open();
        machine.run(Duration.ofMinutes(1));
        assertThat(target.sessions).hasSize(1);
        assertThat(target.calls.stream()
                        .filter(call -> call.isAdmin(Opcode.KEEP_ALIVE))
                        .count())
                .isBetween(30L, 40L);
        target.script = _ -> true;
        machine.run(Duration.ofSeconds(7));
        assertThat(state()).isEqualTo(State.RECONNECTING);
    }

    @Test
    void triesAtTheReconnectDelayUntilTheLossTimeout() {
        open();
        target.listening = false;
        target.abort();
        CompletableFuture<Void> read = read();
        assertThat(timeOf(read)).isEqualTo(Duration.ofMinutes(10));
        assertThat(machine.failure(read, ConnectionLostException.class))
                .hasMessageContainingAll("not reconnected within 600 s", "nothing listens");
        assertThat(target.sessions).hasSizeBetween(60, 70);
        target.listening = true;
        machine.run(Duration.ofMinutes(1));
        assertThat(state()).isEqualTo(State.FAILED);
    }

    @Test
    void failsFastAndReconnectsForEver() {
        options.controllerLossTimeout(Options.FOREVER).fastIoFailTimeout(Duration.ofSeconds(3));
        open();
        target.listening = false;
        target.abort();
        assertThat(timeOf(read())).isEqualTo(Duration.ofSeconds(3));
        machine.run(Duration.ofHours(1));
        assertThat(timeOf(read())).isZero();
        target.listening = true;
        machine.run(Duration.ofSeconds(10));
        machine.result(read());
    }

    @Test
    void endsACommandThatIsNeverAnswered() {
        open();
        target.script = call -> call.isIo(Opcode.READ);
        CompletableFuture<Void> read = read();
        assertThat(timeOf(read)).isBetween(Duration.ofSeconds(6 * 30), Duration.ofSeconds(6 * 38));
        assertThat(machine.failure(read, ConnectionLostException.class)).hasMessageContaining("each of 6 attempts");
    }

    @ParameterizedTest
    @CsvSource({"0x022, 6", "0x4022, 1", "0x302, 6", "0x4302, 1", "0x006, 1"})
    void retriesOnlyWhatMayPass(int status, int attempts) {
        open();
        target.script = call -> call.isIo(Opcode.FLUSH) && call.refuse(status);
        assertThat(machine.failure(device.flushAsync(), CommandFailedException.class)
                        .nvmeStatus())
                .hasValue(Status.code(status));
        assertThat(target.io(Opcode.FLUSH)).hasSize(attempts);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void reconnectsAfterARefusalOnlyIfItMay(boolean doNotRetry) {
        open();
        target.script = call -> call.refuse(Status.CONNECT_CONTROLLER_BUSY | (doNotRetry ? Status.DO_NOT_RETRY : 0));
        target.abort();
        machine.run(Duration.ofSeconds(1));
        target.script = _ -> false;
        machine.run(Duration.ofSeconds(10));
        assertThat(state()).isEqualTo(doNotRetry ? State.FAILED : State.OPTIMIZED);
    }

    /** Linux and SPDK answer so once the controller is reset, and a queue may see that before it learns of the loss. */
    @Test
    void resendsAWriteThatALostControllerRefused() {
        open();
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.WRITE);
        CompletableFuture<Void> write = write('A');
        machine.result(held).refuse(Status.COMMAND_SEQUENCE_ERROR | Status.DO_NOT_RETRY);
        target.script = call -> call.command.isFabrics(); // The reset's answer is still on its way.
        machine.result(device.dropConnections("another queue failed"));
        target.script = _ -> false;

        machine.result(write);
        assertThat(disk[0]).isEqualTo((byte) 'A');
        assertThat(target.sessions).hasSize(2);
    }

    @Test
    void refusesToResumeWithAnotherBlockSize() {
        open();
        IdentifyNamespace.setBlockSize(target.namespace, 4096);
        target.abort();
        assertThat(machine.failure(read(), ConnectionLostException.class))
                .hasMessageContaining("block size is 4096 bytes, and was 512");
    }

    @Test
    void stopsWhenAnEventShowsAnotherDisk() {
        open();
        target.uuid = new UUID(2, 2);
        target.raise(AsyncEvent.NAMESPACES_CHANGED);
        machine.run(Duration.ZERO);
        assertThat(machine.failure(write(1), ConnectionLostException.class)).hasMessageContaining("another disk");
        assertThat(disk).containsOnly(0);
    }

    @Test
    void prefersThePathWithFewerCommands() {
        options.addPath(SECOND).pathPolicy(PathPolicy.LEAST_QUEUE_DEPTH);
        open();
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.READ);
        List<CompletableFuture<Void>> reads = IntStream.range(0, 10)
                .mapToObj(_ -> {
                    CompletableFuture<Void> read = read();
                    machine.run(Duration.ZERO);
                    return read;
                })
                .toList();
        assertThat(second.io(Opcode.READ)).hasSize(9);
        held.resultNow().run();
        reads.forEach(machine::result);
    }

    @Test
    void leavesAPathOnItsStatusAheadOfTheEvent() {
        options.addPath(SECOND);
        open();
        target.anaState = AnaLog.INACCESSIBLE;
        assertThat(timeOf(write(1))).isZero();
        assertThat(second.io(Opcode.WRITE)).hasSize(1);
        machine.until(() -> state() == State.INACCESSIBLE);
    }

    @Test
    void boundsTheWaitOfAPolledQueueThatHasNoQueueWhenThePathGoes() {
        options.fastIoFailTimeout(Duration.ofSeconds(20));
        open();
        RemoteQueue queue = machine.result(device.openQueueAsync(1));
        target.grantedQueues = 1;
        target.abort();
        machine.result(read());
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.FLUSH);
        queue.tryFlush(0);
        assertThat(queue.poll((_, _) -> {})).isZero();
        machine.result(held);
        target.listening = false;
        target.abort();

        assertThat(statusOf(queue)).isEqualTo(Outcome.NO_PATH);
        assertThat(machine.now()).isBetween(Duration.ofSeconds(20), Duration.ofSeconds(21));
    }
}
