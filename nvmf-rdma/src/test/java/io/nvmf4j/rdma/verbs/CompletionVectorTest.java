package io.nvmf4j.rdma.verbs;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CompletionVectorTest {
    @Test
    void noVectorIsUsedTwiceWhileAnotherIsUnused() {
        assertThat(IntStream.range(0, 4).map(_ -> NativeCompletionQueue.nextVector(4)))
                .containsExactlyInAnyOrder(0, 1, 2, 3);
    }

    @Test
    void aDeviceThatReportsNoVectorsGetsTheFirst() {
        assertThat(NativeCompletionQueue.nextVector(0)).isZero();
    }
}
