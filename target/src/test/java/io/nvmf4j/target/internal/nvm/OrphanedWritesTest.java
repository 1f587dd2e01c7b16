package io.nvmf4j.target.internal.nvm;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import java.io.IOException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What the successor of a killed host sees while the storage still has one of the old writes. */
class OrphanedWritesTest extends OnBench {
    private FakeHost old;

    @BeforeEach
    void serve() throws IOException {
        bench.serve(disk, new Disk("healthy"));
        old = host().ready();
    }

    private void stallWrite() {
        disk.stalls = true;
        old.write(0, 1, 'A');
        disk.stalls = false;
    }

    private FakeHost stranger() {
        FakeHost host = host();
        host.hostNqn = "stranger";
        return host.ready();
    }

    @Test
    void readsComparesAndFlushesWaitForTheLostWrite() {
        stallWrite();
        old.admin.drop(false);
        FakeHost host = stranger();
        Call read = host.read(1, 0, 1);
        Call compare = host.io.send(Io.blocks(new Command(), Opcode.COMPARE, 1, 0, 1, false), FakeHost.filled(1, 'A'));
        Call flush = host.flush();
        assertThat(disk.log).isEmpty();

        disk.resume();
        bench.settle();

        assertThat(read.data).containsOnly('A');
        assertThat(compare.status()).isZero();
        assertThat(flush.status()).isZero();
        assertThat(disk.log).startsWith("WRITE").contains("FLUSH");
    }

    @Test
    void aShutdownFlushesAfterTheLostWrite() {
        stallWrite();
        old.admin.drop(false);
        FakeHost host = stranger();
        host.configure(FakeHost.ENABLED | Property.CC_SHUTDOWN_MASK);
        assertThat(host.status() & Property.CSTS_SHUTDOWN_MASK).isEqualTo(Property.CSTS_SHUTDOWN_RUNNING);

        disk.resume();
        bench.settle();

        assertThat(host.status() & Property.CSTS_SHUTDOWN_MASK).isEqualTo(Property.CSTS_SHUTDOWN_COMPLETE);
        assertThat(disk.log).containsExactly("WRITE", "FLUSH");
    }

    @Test
    void aHostThatConnectsAgainWaitsAlthoughItsOldConnectionSeemsAlive() {
        stallWrite();
        Call read = host().ready().read(1, 0, 1);
        assertThat(read.isAnswered()).isFalse();

        disk.resume();
        bench.settle();

        assertThat(read.data).containsOnly('A');
        assertThat(old.flush().status()).isZero();
    }

    @Test
    void aReadWaitsWhileTheLostControllersReactorHasYetToHearOfTheLoss() {
        FakeHost host = stranger();
        stallWrite();
        old.admin.dropUnsettled();
        IntStream.range(0, 4).forEach(_ -> bench.reactors.getFirst().turn());
        Call read = host.io.post(Io.blocks(new Command(), Opcode.READ, 1, 0, 1, false), new byte[Disk.BLOCK]);
        IntStream.range(0, 4).forEach(_ -> bench.reactors.get(2).turn());
        assertThat(read.isAnswered()).isFalse();

        disk.resume();
        bench.settle();

        assertThat(read.data).containsOnly('A');
    }

    @Test
    void aLostWriteHoldsUpNoOtherNamespace() {
        stallWrite();
        old.admin.drop(false);
        assertThat(stranger().read(2, 0, 2048).status()).isZero();
    }
}
