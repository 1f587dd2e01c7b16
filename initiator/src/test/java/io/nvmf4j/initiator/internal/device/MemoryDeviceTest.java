package io.nvmf4j.initiator.internal.device;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.initiator.IoBuffer;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class MemoryDeviceTest {
    @Test
    void aCallWhoseThreadCannotStartLeavesTheBufferFreeAndTheDeviceClosable() throws IOException {
        MemoryDevice device = new MemoryDevice(4096, 512, _ -> {
            throw new OutOfMemoryError("a test's failure");
        });
        IoBuffer buffer = device.allocate(512);

        assertThatThrownBy(() -> device.readAsync(0, buffer)).isInstanceOf(OutOfMemoryError.class);

        buffer.close();
        assertThat(device.calls.close()).isDone();
    }
}
