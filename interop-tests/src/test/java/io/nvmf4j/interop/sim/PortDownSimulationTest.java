package io.nvmf4j.interop.sim;

import static io.nvmf4j.interop.sim.world.World.MILLISECOND;
import static io.nvmf4j.interop.sim.world.World.SECOND;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.interop.sim.host.Client;
import io.nvmf4j.interop.sim.host.Workload;
import io.nvmf4j.interop.sim.storage.Call;
import io.nvmf4j.rdma.sim.SimDevice;
import io.nvmf4j.rdma.sim.SimQueuePair;
import java.io.IOException;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;

/** The hosts' RDMA ports go down in the middle of calls, none of which may fail. */
class PortDownSimulationTest {
    private static final int RUNS = 12;

    /** Shorter than any host's keep-alive and command timeouts. */
    private static final long BRIEF_NANOS = 300 * MILLISECOND;

    private int runs;

    @Test
    void callsMoveToTcpBeforeAnyTimeoutExpires() throws IOException {
        simulate(true, run -> {
            List<Call> caught = workUntilPortsAreDown(run);
            run.world.pass(BRIEF_NANOS);
            assertThat(caught).noneMatch(Call::isPending);
            assertThat(queuePairs(run)).isEmpty();
            portsDown(run, false);
        });
    }

    @Test
    void hostsWithNoOtherPathKeepTheirControllers() throws IOException {
        simulate(false, run -> {
            List<SimQueuePair> before = queuePairs(run);
            List<Call> caught = workUntilPortsAreDown(run);
            run.world.pass(BRIEF_NANOS);
            portsDown(run, false);
            run.world.pass(BRIEF_NANOS);
            assertThat(caught).noneMatch(Call::isPending);
            assertThat(queuePairs(run)).isNotEmpty().isEqualTo(before);
        });
    }

    /** Runs the script for the first seeds that have an RDMA path, and a TCP path or none. */
    private void simulate(boolean withTcp, Consumer<Run> script) throws IOException {
        try (Simulator simulator = new Simulator(true, null)) {
            for (long seed = 0; runs < RUNS; seed++) {
                simulator.run(seed, Scenario.Mode.GENTLE_FAULTS, run -> {
                    run.open();
                    if (run.scenario.hasRdma() && run.scenario.fabrics().contains("TCP") == withTcp) {
                        runs++;
                        run.world.pass(BRIEF_NANOS); // Until the queues of any discovery have gone.
                        script.accept(run);
                        run.world.await(
                                "the calls to end",
                                60 * SECOND,
                                () -> run.clients.stream().allMatch(Client::isIdle));
                        run.checkProgress();
                    }
                });
            }
        }
    }

    /** Returns the calls that were pending when the ports went down. */
    private static List<Call> workUntilPortsAreDown(Run run) {
        List<Workload> workloads = run.clients.stream()
                .flatMap(client -> client.workloads.stream())
                .toList();
        workloads.forEach(workload -> workload.start(20));
        Supplier<List<Call>> pending =
                () -> workloads.stream().flatMap(Workload::pendingCalls).toList();
        run.world.await("a call", 60 * SECOND, () -> !pending.get().isEmpty());
        portsDown(run, true);
        return pending.get();
    }

    private static void portsDown(Run run, boolean down) {
        run.clients.forEach(client -> client.adapter.device().portDown(down));
    }

    private static List<SimQueuePair> queuePairs(Run run) {
        return run.clients.stream()
                .map(client -> client.adapter.device())
                .map(SimDevice::queuePairs)
                .flatMap(List::stream)
                .toList();
    }
}
