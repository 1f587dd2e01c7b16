package io.nvmf4j.target.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The work of a change follows its size, and not the number of namespaces that are served. */
class ChangeCostTest {
    private record Cost(int blockingTasks, int reactorTasks) {}

    @Test
    void aChangeThatOpensNoNamespaceNeverLeavesTheReactors() throws IOException {
        Cost among1000 = cost(1000, 0);

        assertThat(among1000.blockingTasks).isZero();
        assertThat(among1000).isEqualTo(cost(1, 0));
    }

    @Test
    void addingANamespaceCostsTheSameAmongAThousand() throws IOException {
        Cost among1000 = cost(1000, 1);

        assertThat(among1000.blockingTasks).isPositive();
        assertThat(among1000).isEqualTo(cost(1, 1));
    }

    /** Of a put that lists a host, and adds some namespaces. */
    private static Cost cost(int served, int added) throws IOException {
        Disk[] disks = IntStream.range(0, served + added)
                .mapToObj(i -> new Disk("disk" + i))
                .toArray(Disk[]::new);
        try (TargetBench bench = new TargetBench().serve(Arrays.copyOf(disks, served))) {
            List<Runnable> blocking = new ArrayList<>();
            bench.heldTasks = blocking;
            ConfigChange change =
                    bench.engine.putSubsystem(TargetBench.subsystem(TargetBench.NQN, Set.of("host"), disks));
            int blockingTasks = 0;
            int reactorTasks = 0;
            while (!change.isDone()) {
                reactorTasks += bench.reactors.stream().mapToInt(Reactor::turn).sum();
                for (; !blocking.isEmpty(); blockingTasks++) {
                    blocking.removeFirst().run();
                }
            }
            change.join();
            bench.heldTasks = null;
            return new Cost(blockingTasks, reactorTasks);
        }
    }
}
