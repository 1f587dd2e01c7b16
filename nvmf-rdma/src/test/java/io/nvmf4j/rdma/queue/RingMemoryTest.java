package io.nvmf4j.rdma.queue;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.verbs.RcQueuePair.Sizes;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Compares the prices with what rdma-core's providers allocate. */
class RingMemoryTest {
    @ParameterizedTest
    @ValueSource(ints = {4 << 10, 64 << 10})
    void coversTheDearestProviderAndLittleMore(int pageBytes) {
        LockedMemory budget = new LockedMemory(8 << 20, pageBytes);
        RingMemory rings = RingMemory.ofAnyDevice(budget);
        for (int entries = 2; entries <= 1024; entries++) {
            Sizes host = new Sizes(entries, entries, 2, 1, 64);
            Sizes target = new Sizes(3 * entries, entries, 1, 2, 16);
            for (Sizes sizes : List.of(host, target)) {
                long sends = sizes.sends();
                boolean isHost = sizes.equals(host);
                long mlx5 = budget.wholePages(ceil2((isHost ? 320 : 256) * sends) + 32 * ceil2(entries));
                long irdma = budget.wholePages(
                        32 * ceil2((isHost ? 4 : 2) * sends + 258) + Math.max(4096, 32 * ceil2(4L * entries + 1)) + 64);
                long bnxt = budget.wholePages(136 * ceil2(sends + 129)) + budget.wholePages(128 * ceil2(entries + 1));
                long erdma = budget.wholePages(32 * ceil2(4 * sends)) + budget.wholePages(32 * ceil2(entries));
                long dearest = LongStream.of(mlx5, irdma, bnxt, erdma).max().orElseThrow();
                assertThat(rings.queuePairBytes(sizes)).as("%s", sizes).isBetween(dearest, 2 * dearest);
            }
            long shared = budget.wholePages(64 * ceil2(2L * entries + 1));
            assertThat(rings.sharedReceiveQueueBytes(entries)).isBetween(shared, 2 * shared);
            long completions = budget.wholePages(64 * ceil2(entries + 1));
            assertThat(rings.completionQueueBytes(entries)).isBetween(completions, 2 * completions);
        }
    }

    @Test
    void softwareDevicesPinNoRings() {
        RingMemory rings = RingMemory.of(DeviceProfile.MILD_IWARP.limits(), new LockedMemory(8 << 20));

        assertThat(rings.queuePairBytes(new Sizes(384, 128, 1, 2, 16))).isZero();
        assertThat(rings.completionQueueBytes(1023)).isZero();
    }

    private static long ceil2(long least) {
        long power = 1;
        while (power < least) {
            power *= 2;
        }
        return power;
    }
}
