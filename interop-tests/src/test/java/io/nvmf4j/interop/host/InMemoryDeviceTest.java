package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.filled;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class InMemoryDeviceTest extends ClusterContract {
    @Override
    protected BlockDevice open() {
        return BlockDevice.inMemory(SIZE_BYTES, BLOCK);
    }

    @Test
    void takesMemoryOnlyForWhatIsWritten() throws IOException {
        long sizeBytes = 1L << 50;
        try (BlockDevice huge = BlockDevice.inMemory(sizeBytes, 512)) {
            huge.write(sizeBytes - 1024, filled(1024, 1));
            huge.writeZeroes(0, sizeBytes - 512);
            assertThat(Fixtures.read(huge, sizeBytes - 1024, 512)).containsOnly(0);
            assertThat(Fixtures.read(huge, sizeBytes - 512, 512)).containsOnly(1);
        }
    }

    @Test
    void refusesAnInvalidGeometry() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> BlockDevice.inMemory(3000, 1000))
                .withMessageContaining("power of two");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> BlockDevice.inMemory(1000, 512))
                .withMessageContaining("512");
    }
}
