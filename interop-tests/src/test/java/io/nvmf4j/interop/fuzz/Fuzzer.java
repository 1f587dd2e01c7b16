package io.nvmf4j.interop.fuzz;

import java.io.PrintStream;
import java.util.List;
import java.util.Locale;

/** The fuzzers. Each runs one input in a simulated world of its own, so an input alone replays a finding. */
enum Fuzzer {
    TCP_TARGET,
    RDMA_TARGET,
    HOST;

    static Fuzzer named(String label) {
        return valueOf(label.toUpperCase(Locale.ROOT).replace('-', '_'));
    }

    String label() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    /** Valid conversations, for the fuzzer to start from. */
    List<byte[]> seeds() {
        return this == HOST ? HostRun.seeds() : TargetSeeds.all(this == RDMA_TARGET);
    }

    /**
     * Runs one input, and throws if it shows a defect. The trace may be null.
     *
     * @return the commands and calls that failed in an orderly way
     */
    List<String> run(byte[] bytes, PrintStream trace) {
        Input input = new Input(bytes);
        try (TargetFixture target = new TargetFixture(this, input.u8(), trace)) {
            return this == HOST
                    ? new HostRun(target, input.u8(), new Edits(input)).run()
                    : new TargetRun(target, input).run();
        }
    }
}
