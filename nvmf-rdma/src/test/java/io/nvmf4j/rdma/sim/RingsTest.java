package io.nvmf4j.rdma.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.RcQueuePair.Sizes;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The simulated rings against sizes that were worked out from the providers' source. */
class RingsTest {
    @ParameterizedTest
    @CsvSource({
        // A host's admin queue and I/O queue, and a target's queue of 128 entries.
        "MLX5, 32, 32, 2, 1, 64, 20",
        "MLX5, 128, 128, 2, 1, 64, 68",
        "MLX5, 384, 128, 1, 2, 16, 132",
        "IRDMA_GEN_2, 128, 128, 2, 1, 64, 44",
        "IRDMA_GEN_1, 384, 128, 1, 2, 16, 68",
        "BNXT_RE, 128, 128, 2, 1, 64, 100",
        "ERDMA, 384, 128, 1, 1, 16, 68"
    })
    void aQueuePairPinsWhatItsProviderAllocates(
            Rings rings, int sends, int receives, int sendSges, int receiveSges, int inlineBytes, long kibibytes)
            throws ErrnoException {
        long bytes = rings.queuePair(new Sizes(sends, receives, sendSges, receiveSges, inlineBytes), 4096)
                .bytes();

        assertThat(Rings.roundUp(bytes, 4096)).isEqualTo(kibibytes << 10);
    }

    @Test
    void mlx5TakesFarFewerSendsThanItsAttributesSay() {
        assertThatThrownBy(() -> Rings.MLX5.queuePair(new Sizes(6554, 1, 2, 1, 64), 4096))
                .isInstanceOf(ErrnoException.class);
    }
}
