package io.nvmf4j.target.internal.queue;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.transport.TransportDevice;
import io.nvmf4j.target.TargetStatus.ReactorStatus;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeCosts;
import io.nvmf4j.target.testing.FakeQueue;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A target with four reactors on a machine with two nodes. */
class PollGroupChooserTest {
    @AutoClose
    private final TargetBench bench = new TargetBench();

    @BeforeEach
    void serve() throws IOException {
        CpuList all = CpuList.parse("0-7");
        bench.cpus =
                new CpuTopology(all, all, 8, new TreeMap<>(Map.of(0, CpuList.parse("0-3"), 1, CpuList.parse("4-7"))));
        bench.reactorCount = 4;
        bench.serve(new Disk("disk"));
    }

    @Test
    void theReactorsAndTheirPoolsAreSpreadOverTheNodes() {
        assertThat(reactors().map(reactor -> reactor.cpus().orElseThrow())).containsExactly("0-3", "4-7", "0-3", "4-7");
        List<PollGroup> groups = bench.await(bench.engine.inspect((registry, _) -> registry.pollGroups));
        assertThat(groups).extracting(group -> group.memory.main.node()).containsExactly(0, 1, 0, 1);
    }

    @Test
    void queuesGoNearTheirNicFirstButLeaveNoReactorIdle() {
        bench.device = new TransportDevice("mlx5_0", 1, FakeCosts.UNLIMITED);
        assertThat(afterOpening(2)).containsExactly(0, 1, 0, 1);
        assertThat(afterOpening(2)).containsExactly(1, 1, 1, 1);
        assertThat(afterOpening(16)).containsExactly(4, 6, 4, 6);
    }

    @Test
    void withoutANodeEachReactorGetsTheSame() {
        assertThat(afterOpening(8)).containsOnly(2);
        bench.device = new TransportDevice("rxe0", -1, FakeCosts.UNLIMITED);
        assertThat(afterOpening(12)).containsOnly(5);
    }

    private List<Integer> afterOpening(int queues) {
        for (int i = 0; i < queues; i++) {
            assertThat(FakeQueue.open(bench, TargetBench.FIRST.port(), 1, 32)).isNotNull();
        }
        return reactors().map(ReactorStatus::queues).toList();
    }

    private Stream<ReactorStatus> reactors() {
        return bench.status().reactors().stream().skip(1);
    }
}
