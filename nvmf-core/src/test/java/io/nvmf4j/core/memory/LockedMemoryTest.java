package io.nvmf4j.core.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.IOException;
import org.junit.jupiter.api.Test;

class LockedMemoryTest {
    @Test
    void refusesWhatDoesNotFitAndSaysHowToRaiseTheLimit() throws IOException {
        LockedMemory memory = new LockedMemory(8 << 20);
        memory.reserve(6 << 20, "a pool");
        assertThatIOException()
                .isThrownBy(() -> memory.reserve(2 << 20, "a queue"))
                .withMessageContainingAll("2 MiB for a queue", "limit is 8 MiB", "1 MiB is left", "LimitMEMLOCK");
        memory.release(6 << 20);
        assertThat(memory.tryReserve(2 << 20)).isTrue();
    }

    @Test
    void countsInTheKernelsPages() throws IOException {
        LockedMemory memory = new LockedMemory(8 << 20, 64 << 10);
        memory.reserve(4096, "a queue");
        assertThat(memory.availableBytes()).isEqualTo((7 << 20) - (64 << 10));
        memory.release(4096);
        assertThat(memory.availableBytes()).isEqualTo(7 << 20);
    }
}
