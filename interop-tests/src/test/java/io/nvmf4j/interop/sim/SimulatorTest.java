package io.nvmf4j.interop.sim;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.interop.sim.host.HostEnvironment;
import io.nvmf4j.interop.sim.world.World;
import io.nvmf4j.rdma.sim.DeviceProfile;
import java.io.IOException;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class SimulatorTest {
    private static final int SEEDS = 500;
    private static final List<String> OUTCOMES = List.of(
            "fence: a confirmed reset",
            "fence: the target's word",
            "fence: a new instance's lock",
            "fence: the keep-alive clock",
            "disk: unflushed data lost",
            "disk: sync failed",
            "call: reported a lost cache",
            "call: ended with its outcome unknown",
            "call: found no path",
            "listener: heard of a lost cache",
            "successor: read and flushed",
            "kernel: dropped a disk",
            "kernel: the target invalidated a key",
            "rogue: wrote to its own memory",
            "end: the device lost its disk",
            "crowd: slow hosts",
            "crowd: hosts that were prompt",
            "crowd: on hung disks",
            "failover: a call succeeded while another path was down");

    @Test
    void nothingIsLostWhateverFails() throws IOException {
        try (Simulator simulator = new Simulator(true, null)) {
            LongStream.range(0, SEEDS).forEach(simulator::run);
            // Any change to the product shifts what the seeds draw, so a rare outcome may need a few more.
            for (int seed = SEEDS; seed < 4 * SEEDS && !unseen(simulator).isEmpty(); seed++) {
                simulator.run(seed);
            }

            assertThat(unseen(simulator)).isEmpty();
        }
    }

    @Test
    void aSeedReplaysExactly() throws IOException {
        try (Simulator simulator = new Simulator(true, null)) {
            long[] hashes = LongStream.range(0, 40).map(simulator::run).toArray();

            assertThat(hashes).doesNotHaveDuplicates();
            for (int seed = hashes.length - 1; seed >= 0; seed--) {
                assertThat(simulator.run(seed)).as("seed %d", seed).isEqualTo(hashes[seed]);
            }
        }
    }

    @Test
    void withoutFencingAStaleWriteIsFound() throws IOException {
        try (Simulator simulator = new Simulator(false, null)) {
            assertThatThrownBy(() -> LongStream.range(0, SEEDS)
                            .forEach(seed -> simulator.run(seed, Scenario.Mode.ANY_FAULTS, SimulatorTest::deliverLate)))
                    .hasMessageMatching("seed \\d+: wrong data: .* in block \\d+, although call .* succeeded");
        }
    }

    @Test
    void afterAHundredRestartsTheSameHandleWorksAndItsPoolsAreFull() throws IOException {
        try (Simulator simulator = new Simulator(true, null)) {
            for (int seed = 0; seed < 3; seed++) {
                simulator.run(seed, Scenario.Mode.GENTLE_FAULTS, SimulatorTest::restartAHundredTimes);
            }

            assertThat(simulator.counts.of(Fault.KILL.label())).isEqualTo(3 * 50);
            assertThat(simulator.counts.of(Fault.CLEAN_RESTART.label())).isEqualTo(3 * 50);
        }
    }

    /** The faults, devices and outcomes that no seed has had so far. */
    private static List<String> unseen(Simulator simulator) {
        return Stream.of(
                        Stream.of(Fault.values()).map(Fault::label),
                        DeviceProfile.ALL.stream().map(device -> "device: " + device),
                        OUTCOMES.stream())
                .flatMap(labels -> labels)
                .filter(label -> simulator.counts.of(label) == 0)
                .toList();
    }

    private static void deliverLate(Run run) {
        run.open();
        run.faults.injectWithin(Fault.LATE_DELIVERY, 300 * World.MICROSECOND);
        run.work(40, 0);
        run.checkProgress();
    }

    private static void restartAHundredTimes(Run run) {
        run.open();
        run.world.pass(HostEnvironment.RECOVERY_NANOS); // Until the target has unmapped its spare buffers.
        String before = run.resourceCounts();
        for (int i = 0; i < 100; i++) {
            Fault kind = i % 2 == 0 ? Fault.KILL : Fault.CLEAN_RESTART;
            run.faults.injectWithin(kind, 300 * World.MICROSECOND);
            run.work(10, 0);
            run.checkProgress();
        }
        run.world.pass(HostEnvironment.RECOVERY_NANOS);
        run.checkPools();
        assertThat(run.resourceCounts()).isEqualTo(before);
    }
}
