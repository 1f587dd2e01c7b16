package io.nvmf4j.target.internal.sizing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ReactorPlanTest {
    private static final CpuList CPUS = CpuList.parse("0-255");

    @ParameterizedTest
    @CsvSource(textBlock = """
            # processors, memory in MiB, memlock in MiB, RDMA, reactors, largest transfer in KiB
              1,   65536, 65536, true,   1, 1024
              8,   65536, 65536, true,   4, 1024
              48,  65536, 65536, true,  24, 1024
              256, 65536, 65536, true,  32, 1024
              128, 65536, 8,     false, 32, 1024
              128, 65536, 8,     true,   4, 64
              128, 65536, 2,     true,   2, 32
              128, 65536, 2048,  true,  13, 1024
              128, 2048,  65536, true,   5, 1024
              128, 256,   65536, false,  4, 1024
            """)
    void theDefaultGrowsAsFarAsTheLimitsAllow(
            int processors, long memoryMib, long memlockMib, boolean rdma, int reactors, int transferKib)
            throws IOException {
        ReactorPlan.Sizer sizer = sizer(memoryMib, memlockMib, rdma);
        assertThat(ReactorPlan.of(ReactorSpec.DEFAULT, machine(processors), sizer))
                .hasSize(reactors);
        assertThat(sizer.fit(reactors).maxTransferBytes()).isEqualTo(transferKib << 10);
    }

    @Test
    void aNumberThatWasAskedForIsKept() throws IOException {
        assertThat(ReactorPlan.of(ReactorSpec.of(40), machine(2), sizer(256, 8, true)))
                .hasSize(40);
    }

    @Test
    void ifNotEvenOneFitsTheErrorNamesMemlock() {
        assertThatIOException()
                .isThrownBy(() -> ReactorPlan.of(ReactorSpec.DEFAULT, machine(128), sizer(65536, 1, true)))
                .withMessageContaining("ulimit -l");
    }

    /** A cgroup's quota leaves the process only some of the CPUs' time. */
    private static CpuTopology machine(int processors) {
        return new CpuTopology(CPUS, CPUS, processors, new TreeMap<>());
    }

    private static ReactorPlan.Sizer sizer(long memoryMib, long memlockMib, boolean rdma) {
        return reactors -> TargetSizing.fit(
                new LockedMemory(memlockMib << 20),
                new MemoryLimits(memoryMib << 18, memoryMib << 20),
                rdma ? 1 : 0,
                reactors,
                TargetLimits.DEFAULT_TRANSFER_BYTES,
                TransportSpec.DEFAULTS);
    }
}
