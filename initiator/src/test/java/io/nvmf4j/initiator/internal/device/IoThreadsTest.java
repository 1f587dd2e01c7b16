package io.nvmf4j.initiator.internal.device;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.transport.Platform;
import java.io.IOException;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class IoThreadsTest {
    @ParameterizedTest
    @CsvSource({",1,1", ",6,3", ",64,8", "20,64,20", "3,1,3"})
    void theNumberFollowsTheMachineUnlessItIsSet(String count, int processors, int expected) {
        assertThat(choose(count, null, processors)).hasSize(expected).containsOnly(CpuPlacement.ANYWHERE);
    }

    @Test
    void eachCpuGetsOneThread() {
        assertThat(choose(null, "1,4-5", 8))
                .map(place -> place.cpus().toString())
                .containsExactly("1", "4", "5");
    }

    @ParameterizedTest
    @CsvSource({
        "0,,from 1 to 1024",
        "1025,,from 1 to 1024",
        "many,,from 1 to 1024",
        ",'',nvmf4j.ioCpus",
        ",9,choose among 0-7",
        "3,0-1,leave nvmf4j.ioThreads out"
    })
    void refusesBadValues(String count, String cpus, String complaint) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> choose(count, cpus, 8))
                .withMessageContaining(complaint);
    }

    @Test
    void theThreadRunsOnItsCpu() throws IOException {
        CpuList last = CpuList.of(CpuAffinity.ofProcess().stream().max().orElseThrow());
        CpuPlacement place = Platform.system().cpus().pin(last).getFirst();
        IoReactor ioReactor = IoReactor.start(Platform.system(), "pinned", true, place);
        try {
            assertThat(CompletableFuture.supplyAsync(CpuAffinity::ofThisThread, ioReactor)
                            .join())
                    .isEqualTo(last);
        } finally {
            ioReactor.stop();
        }
    }

    private static List<CpuPlacement> choose(String count, String cpus, int processors) {
        Properties properties = new Properties();
        properties.compute(IoThreads.COUNT, (_, _) -> count);
        properties.compute(IoThreads.CPUS, (_, _) -> cpus);
        return IoThreads.choose(properties, processors, () -> CpuTopology.of(CpuList.parse("0-7")));
    }
}
