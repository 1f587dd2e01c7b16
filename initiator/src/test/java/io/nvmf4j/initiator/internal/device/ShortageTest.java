package io.nvmf4j.initiator.internal.device;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A device runs out of locked memory, or of queues. */
class ShortageTest extends OnFakeMachine {
    @Test
    void aBufferAllocatedDuringAnOutageCannotKeepThePathDown() {
        machine.lockedMemory = new LockedMemory(8 << 20);
        open();
        target.listening = false;
        target.abort();
        machine.run(Duration.ofSeconds(1));

        assertThat(machine.failure(device.allocateAsync(7 << 20), IOException.class))
                .hasMessageContaining("memlock limit is 8 MiB");
        DeviceBuffer fits = buffer(4 << 20, 1);
        target.listening = true;

        machine.result(device.writeAsync(0, fits, 0, disk.length));
        assertThat(state()).isEqualTo(State.OPTIMIZED);
        assertThat(disk).containsOnly(1);
    }

    @ParameterizedTest
    @CsvSource({"4096, 1", "4096, 4", "65536, 1", "65536, 4"})
    void aPathComesBackWithItsQueuesAfterAllTheRestWasTaken(int pageBytes, int ioQueues) {
        machine.lockedMemory = new LockedMemory(8 << 20, pageBytes);
        options.ioQueues(ioQueues);
        open();
        machine.result(device.openQueueAsync(127));
        int queues = target.sessions.getLast().queues.size();
        target.listening = false;
        target.abort();
        machine.run(Duration.ofSeconds(1));

        for (int bytes = 4 << 20; bytes >= pageBytes; bytes /= 2) {
            machine.until(device.allocateAsync(bytes)::isDone);
        }
        assertThat(machine.failure(device.openQueueAsync(127), IOException.class))
                .hasMessageContaining("a queue and a path that is down");
        target.listening = true;
        machine.run(Duration.ofSeconds(20));

        assertThat(state()).isEqualTo(State.OPTIMIZED);
        assertThat(target.sessions.getLast().queues).hasSize(queues);
    }

    @Test
    void aBufferThatFitsIsNotRefusedWhileAPathReconnects() {
        machine.lockedMemory = new LockedMemory(8 << 20);
        open();
        buffer(4 << 20, 0);
        CompletableFuture<FakeTarget.Call> connect = new CompletableFuture<>();
        target.script = call -> call.queue.settings.queueId() > 0 && connect.complete(call);
        target.abort();
        machine.result(connect);

        CompletableFuture<DeviceBuffer> fits = device.allocateAsync(1 << 20);
        machine.run(Duration.ofSeconds(1));
        connect.join().run();
        machine.result(device.writeAsync(0, machine.result(fits)));
    }

    @ParameterizedTest
    @ValueSource(ints = {4096, 65536})
    void manyLongQueuesOnTwoPathsLeaveRoomForBuffers(int pageBytes) {
        machine.lockedMemory = new LockedMemory(8 << 20, pageBytes);
        options.addPath(SECOND).ioQueues(64).queueSize(1024);
        open();

        assertThat(device.paths()).allMatch(path -> path.state() == State.OPTIMIZED);
        machine.result(device.writeAsync(0, buffer(disk.length, 1)));
    }

    @Test
    void whenTheTargetLimitsTheQueuesAskingForMoreIsNotTheAdvice() {
        target.grantedQueues = 1;
        open();

        assertThat(machine.failure(device.openQueueAsync(1), ConnectFailedException.class))
                .hasMessageContainingAll("1 of them for blocking calls", "the target's limit")
                .hasMessageNotContaining("polledQueues");
    }

    @Test
    void whenTheOptionsLimitTheQueuesAskingForMoreIsTheAdvice() {
        options.polledQueues(0);
        open();

        assertThat(machine.failure(device.openQueueAsync(1), ConnectFailedException.class))
                .hasMessageContaining("Options.Builder.polledQueues");
    }
}
