package io.nvmf4j.target.engine;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.AfterEach;

/** A test of a target on a {@link Bench}. Whatever it did, the target must stop with its pools full. */
abstract class OnBench {
    final Bench bench = new Bench();
    final Disk disk = new Disk("disk");

    Host host() {
        return new Host(bench);
    }

    @AfterEach
    void stop() {
        disk.resume();
        bench.settle();
        assertThat(bench.heldPages()).isZero();
        bench.close();
        assertThat(disk.closed).isTrue();
    }
}
