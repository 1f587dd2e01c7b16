package io.nvmf4j.target.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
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
        List<NamespaceSpec> namespaces = IntStream.rangeClosed(1, served + added)
                .mapToObj(nsid -> TargetBench.namespace(
                        nsid, Backends.nullDevice(4096, 4096), new NamespaceIds(new UUID(0, nsid), null, 0), 1))
                .toList();
        try (TargetBench bench = new TargetBench().serve(subsystem(Set.of(), namespaces.subList(0, served)))) {
            List<Runnable> blocking = new ArrayList<>();
            bench.heldTasks = blocking;
            ConfigChange change = bench.engine.putSubsystem(subsystem(Set.of("host"), namespaces));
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

    private static SubsystemSpec subsystem(Set<String> hosts, List<NamespaceSpec> namespaces) {
        return TargetBench.subsystem(TargetBench.NQN, hosts).withNamespaces(namespaces);
    }
}
