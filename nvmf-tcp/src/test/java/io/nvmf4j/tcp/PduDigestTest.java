package io.nvmf4j.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.memory.Span;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class PduDigestTest {
    private static final long GIB = 1L << 30;

    @Test
    void spansTheBorderBetweenTwoWindows() throws IOException {
        Region region = Region.allocate(GIB + 16_384);
        try {
            long border = Math.ceilDiv(region.address() + 4096, GIB) * GIB - region.address();
            PduDigest crc = new PduDigest();
            for (int before : new int[] {0, 1, 2000, 4096}) {
                Span data = new Span().set(region, border - before, 4096);
                Pattern.fill(data, before);
                assertThat(crc.of(data.address(), 4096)).isEqualTo(RawPeer.crc(Pattern.of(before, 4096)));
            }
        } finally {
            region.free();
        }
    }
}
