package io.nvmf4j.target.internal.queue;

import static io.nvmf4j.core.memory.Region.PAGE_BYTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.transport.Slot;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class BufferMemoryTest {
    @Test
    void theSpareRegionIsMappedOnlyWhileTcpNeedsIt() throws IOException {
        BufferMemory memory = new BufferMemory(Region.allocate(PAGE_BYTES), 4 * PAGE_BYTES);
        TargetRequest request = new TargetRequest(null, new BufferPool.Share());
        request.slot = new Slot(0);
        request.transferBytes = 2 * PAGE_BYTES;

        assertThat(memory.take(request, 2, true)).isFalse();
        assertThat(memory.hasSpare()).isFalse();
        assertThat(memory.take(request, 2, false)).isTrue();
        memory.trim();
        memory.trim();
        assertThat(memory.hasSpare()).isTrue();

        memory.release(request);
        memory.trim();
        assertThat(memory.hasSpare()).isFalse();
        memory.free();
    }
}
