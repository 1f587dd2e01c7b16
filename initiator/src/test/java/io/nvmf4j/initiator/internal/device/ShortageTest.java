package io.nvmf4j.initiator.internal.device;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import java.io.IOException;
import java.time.Duration;
import org.junit.jupiter.api.Test;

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
