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

    /** A host with an I/O queue, whose controller ends if it is silent for that long. */
    public FakeHost hostWithKeepAlive(int millis) {
        FakeHost host = host();
        host.keepAliveMillis = millis;
        return host.ready();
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
