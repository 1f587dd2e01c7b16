package io.nvmf4j.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;

class DataPatternTest {
    private static final long OFFSET = 1L << 42;

    private final DataPattern pattern = new DataPattern(-7);
    private final MemorySegment data = MemorySegment.ofArray(new long[128]);
    private final MemorySegment second = data.asSlice(512);

    private String difference() {
        return pattern.difference(data, OFFSET, 3);
    }

    @Test
    void everyWrongBitIsFound() {
        pattern.fill(data, OFFSET, 3);
        for (int bit = 0; bit < 1024 * 8; bit++) {
            assertThat(difference()).isNull();
            byte right = data.get(JAVA_BYTE, bit / 8);
            data.set(JAVA_BYTE, bit / 8, (byte) (right ^ 1 << bit % 8));
            assertThat(difference()).startsWith("at offset " + (OFFSET + bit / 128 * 16L) + " it has corrupt");
            data.set(JAVA_BYTE, bit / 8, right);
        }
    }

    @Test
    void wrongDataSaysWhoseItIs() {
        pattern.fill(data, OFFSET, 3);
        pattern.fill(second, OFFSET + 512, 2);
        assertThat(difference())
                .isEqualTo("at offset " + (OFFSET + 512) + " it has stale data, of pass 2 in place of pass 3");
        pattern.fill(second, 512, 3);
        assertThat(difference()).endsWith("misplaced data, which was written to offset 512");
        new DataPattern(8).fill(second, OFFSET + 512, 3);
        assertThat(difference()).endsWith("the data of another run");
        second.fill((byte) 0);
        assertThat(difference()).endsWith("zeroes");
        DataPattern.clear(second);
        assertThat(difference()).endsWith("the read left the buffer as it was");
    }
}
