package io.nvmf4j.interop.sim;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.TransportDevice;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.target.RdmaTargetCosts;
import io.nvmf4j.target.internal.sizing.QueueBudget;
import io.nvmf4j.target.internal.sizing.QueueMemory;
import io.nvmf4j.target.internal.sizing.TargetSizing;
import io.nvmf4j.target.internal.sizing.TransportBudget;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The target's budgets with the RDMA transport's real prices, at the default settings and the default heap. */
class DeviceCapacityTest {
    private static final long GIB = 1L << 30;

    @ParameterizedTest
    @CsvSource({"4, 2", "4, 4", "256, 32"})
    void aThousandHostsGetIn(long memoryGib, int reactors) throws IOException {
        for (DeviceProfile profile : DeviceProfile.ALL) {
            LockedMemory unlimited = new LockedMemory(LockedMemory.UNLIMITED, 4096);
            QueueBudget budget =
                    budgets(profile, unlimited, memoryGib * GIB, reactors, 1).getFirst();
            List<Integer> granted = admit(budget, 1000);

            assertThat(granted).as("%s", profile).hasSize(1000).startsWith(64);
            assertThat(budget.maxEntries).isGreaterThanOrEqualTo(128);
        }
    }

    @ParameterizedTest
    @CsvSource({"4, 1, 1", "4, 4, 1", "4, 1, 2", "4, 4, 2", "64, 1, 1", "64, 4, 1", "64, 1, 2"})
    void eightMibOfMemlockServeAHostOnEachDevice(int pageKib, int reactors, int devices) throws IOException {
        for (DeviceProfile profile : DeviceProfile.ALL) {
            LockedMemory memlock = new LockedMemory(LockedMemory.ENOUGH_BYTES, pageKib << 10);

            assertThat(budgets(profile, memlock, 16 * GIB, reactors, devices))
                    .as("%s", profile)
                    .allSatisfy(budget -> assertThat(admit(budget, 1)).hasSize(1));
        }
    }

    @Test
    void whatIsPinnedFitsTheMemoryWithoutAMemlockLimit() throws IOException {
        for (DeviceProfile profile : DeviceProfile.ALL) {
            LockedMemory unlimited = new LockedMemory(LockedMemory.UNLIMITED, 4096);
            QueueBudget budget = budgets(profile, unlimited, GIB, 4, 1).getFirst();
            long queues = admit(budget, 100_000).stream()
                    .mapToLong(count -> 1 + count)
                    .sum();
            TargetCosts costs = new RdmaTargetCosts(profile.limits(), true, unlimited);

            assertThat(queues
                            * costs.ofQueue(budget.maxEntries, 32 << 20, budget.inCapsuleBytes)
                                    .pinnedBytes())
                    .as("%s", profile)
                    .isBetween(1L, GIB / 2);
        }
    }

    private static List<QueueBudget> budgets(
            DeviceProfile profile, LockedMemory memlock, long memoryBytes, int reactors, int devices)
            throws IOException {
        MemoryLimits limits = new MemoryLimits(memoryBytes / 4, memoryBytes);
        TargetSizing sizing = TargetSizing.fit(
                memlock, limits, devices, reactors, TargetLimits.DEFAULT_TRANSFER_BYTES, TransportSpec.DEFAULTS);
        TargetCosts costs = new RdmaTargetCosts(profile.limits(), true, memlock);
        TransportBudget transport =
                new TransportBudget(new QueueMemory(sizing), true, costs, TargetLimits.DEFAULT_MAX_QUEUES, () -> 0);
        return IntStream.range(0, devices)
                .mapToObj(i -> transport.of(new TransportDevice(profile + " " + i, -1, costs)))
                .toList();
    }

    /** The I/O queues of each host that gets in. Each asks for 64. */
    private static List<Integer> admit(QueueBudget budget, int hosts) {
        List<Integer> granted = new ArrayList<>();
        for (int i = 0; i < hosts; i++) {
            InetAddress peer = InetAddress.ofLiteral("10.0." + i / 250 + "." + i % 250);
            if (!budget.tryOpen(peer, true)) {
                break;
            }
            budget.addController("host " + i);
            granted.add(1 + budget.grant(peer, "host " + i, 63));
            assertThat(IntStream.range(0, granted.getLast())).allMatch(_ -> budget.tryOpen(peer, false));
        }
        return granted;
    }
}
