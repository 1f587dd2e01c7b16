package io.nvmf4j.target.testing;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.AfterEach;

/** A test of a target on a {@link TargetBench}. Whatever it did, the target must stop with its pools full. */
public abstract class OnBench {
    public final TargetBench bench = new TargetBench();
    public final Disk disk = new Disk("disk");

    public FakeHost host() {
        return new FakeHost(bench);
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
