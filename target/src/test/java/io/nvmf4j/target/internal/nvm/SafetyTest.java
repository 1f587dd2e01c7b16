package io.nvmf4j.target.internal.nvm;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Stale writes, lost caches, and hosts or disks that stall. */
public class SafetyTest extends OnBench {
    public static Command endController(FakeHost victim) {
        MemorySegment page = victim.identify(Admin.CNS_CONTROLLER, 0).page();
        return VendorExtension.endController(
                new Command(), VendorExtension.INSTANCE.get(page), VendorExtension.CONTROLLER_SERIAL.get(page));
    }

    private static UUID epoch(FakeHost host) {
        return VendorExtension.CACHE_EPOCH.getUuid(
                host.identify(Admin.CNS_NAMESPACE, 1).page());
    }

    @Test
    void aWriteFromALostConnectionCannotLandAfterANewerOne() throws IOException {
        bench.serve(disk);
        FakeHost old = host().ready();
        disk.stalls = true;
        old.write(0, 1, 'A');
        disk.stalls = false;
        old.admin.drop(false);
        FakeHost host = host().ready();
        Call newer = host.write(0, 1, 'B');
        assertThat(newer.isAnswered()).isFalse();
        disk.resume();
        bench.settle();
        assertThat(newer.status()).isZero();
        assertThat(host.read(1, 0, 1).data).containsOnly('B');
    }

    @Test
    void aLostWriteHoldsNewerOnesBackAcrossAChangeOfItsNamespace() throws IOException {
        SubsystemSpec first = TargetBench.subsystem(disk);
        bench.serve(first);
        FakeHost old = host().ready();
        disk.stalls = true;
        old.write(0, 1, 'A');
        disk.stalls = false;
        NamespaceSpec regrouped =
                TargetBench.namespace(1, disk, first.namespaces().getFirst().ids(), 2);
        CompletableFuture<Void> change = bench.engine.putSubsystem(TargetBench.subsystem(List.of(regrouped)));
        bench.settle();
        old.admin.drop(false);
        FakeHost host = host().ready();
        Call newer = host.write(0, 1, 'B');
        disk.resume();
        bench.await(change);
        assertThat(newer.status()).isZero();
        assertThat(host.read(1, 0, 1).data).containsOnly('B');
    }

    @Test
    void endControllerCompletesAfterTheDrain() throws IOException {
        bench.serve(disk);
        FakeHost old = host().ready();
        Command fence = endController(old);
        disk.stalls = true;
        old.write(0, 1, 'A');
        FakeHost host = host().enable();
        Call fencing = host.admin.send(fence);
        assertThat(old.io.disconnected).isTrue();
        assertThat(fencing.isAnswered()).isFalse();
        disk.resume();
        bench.settle();
        assertThat(fencing.status()).isZero();
        assertThat(host.admin.send(fence).status()).isZero();
    }

    @Test
    void endControllerReachesOnlyOtherControllersOfTheSameHostAndInstance() throws IOException {
        bench.serve(disk);
        FakeHost victim = host().ready();
        FakeHost other = host();
        other.hostNqn = "other";
        Command fence = endController(victim);
        Command elsewhere = VendorExtension.endController(new Command(), 1, VendorExtension.controllerSerial(fence));
        assertThat(List.of(
                        other.enable().admin.send(fence),
                        victim.admin.send(fence),
                        host().enable().admin.send(elsewhere)))
                .allMatch(call -> Status.code(call.status()) == Status.INVALID_FIELD);
        assertThat(victim.flush().status()).isZero();
    }

    @Test
    void afterAPauseNoWriteStartsAndNoLateKeepAliveCounts() throws IOException {
        bench.serve(disk);
        FakeHost host = hostWithKeepAlive(5000);
        Call write = host.io.post(Io.blocks(new Command(), Opcode.WRITE, 1, 0, 1, false), FakeHost.filled(1, 1));
        host.admin.post(new Command().reset(Opcode.KEEP_ALIVE, 0), new byte[0]);
        bench.pause(Duration.ofSeconds(5));
        bench.reactors.get(1).turn();
        bench.settle();
        assertThat(write.isAnswered()).isFalse();
        assertThat(disk.log).isEmpty();
        assertThat(host.admin.destroyed).isTrue();
    }

    @Test
    void aPauseWithinATurnLetsNoWriteIn() throws IOException {
        bench.serve(disk);
        FakeHost host = hostWithKeepAlive(5000);
        bench.reactors.get(1).execute(() -> bench.pause(Duration.ofSeconds(5)));
        host.io.post(Io.blocks(new Command(), Opcode.WRITE, 1, 0, 1, false), FakeHost.filled(1, 1));
        bench.reactors.get(1).turn();
        bench.settle();
        assertThat(disk.log).isEmpty();
    }

    @Test
    void aLateChangeOfTheKeepAliveTimeoutRevivesNothing() throws IOException {
        bench.serve(disk);
        FakeHost host = hostWithKeepAlive(5000);
        bench.pause(Duration.ofSeconds(5));
        Call change = host.setFeature(Admin.FEATURE_KEEP_ALIVE, 60_000);
        assertThat(Status.code(change.status())).isEqualTo(Status.KEEP_ALIVE_EXPIRED);
        assertThat(host.io.destroyed).isTrue();
    }

    @Test
    void aShutdownWaitsForItsOwnFlushAndRepeatsShareIt() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        disk.stalls = true;
        for (int i = 0; i < 3; i++) {
            host.configure(FakeHost.ENABLED | Property.CC_SHUTDOWN_MASK);
            host.configure(FakeHost.ENABLED);
        }
        assertThat(disk.stalled).hasSize(1);
        host.configure(0);
        host.configure(FakeHost.ENABLED);
        host.connectIo(1).result();
        disk.stalls = false;
        host.write(0, 1, 'A').result();
        disk.stalls = true;
        host.configure(FakeHost.ENABLED | Property.CC_SHUTDOWN_MASK);
        disk.stalled.removeFirst().run();
        bench.settle();
        assertThat(host.status() & Property.CSTS_SHUTDOWN_MASK).isEqualTo(Property.CSTS_SHUTDOWN_RUNNING);
        disk.resume();
        bench.settle();
        assertThat(host.status() & Property.CSTS_SHUTDOWN_MASK).isEqualTo(Property.CSTS_SHUTDOWN_COMPLETE);
    }

    @Test
    void stalledHostsLeaveBuffersForOthersAndAreDropped() throws IOException {
        bench.serve(disk);
        List<FakeHost> stalled = List.of(host().ready(), host().ready());
        for (FakeHost host : stalled) {
            host.io.silent = true;
            IntStream.range(0, 31).forEach(_ -> host.read(1, 0, 2048));
        }
        assertThat(host().ready().write(0, 2048, 1).status()).isZero();
        bench.elapse(Duration.ofSeconds(31));
        assertThat(stalled).allMatch(host -> host.admin.destroyed);
    }

    @Test
    void aQueueThatHasNotConnectedHoldsOneBuffer() throws IOException {
        bench.serve(disk);
        FakeQueue queue = FakeQueue.open(bench, 1, 1, 32);
        queue.silent = true;
        for (int i = 0; i < 31; i++) {
            queue.send(Fabrics.connect(new Command(), 1, 32, 0, true), new byte[ConnectData.BYTES]);
        }
        assertThat(bench.heldPages()).isOne();
        queue.drop(false);
    }

    @Test
    void stalledDiscoveryLeavesBuffersForOtherControllers() throws IOException {
        bench.serve(disk);
        for (int i = 0; i < 4; i++) {
            FakeHost host = host();
            host.subsystem = Nqn.DISCOVERY;
            host.enable().admin.silent = true;
            host.log(Admin.LOG_DISCOVERY, 0, 1 << 20);
        }
        assertThat(host().ready().identify(Admin.CNS_CONTROLLER, 0).status()).isZero();
    }

    @Test
    void aHungDiskLeavesBuffersForOthers() throws IOException {
        bench.serve(disk, new Disk("healthy"));
        disk.stalls = true;
        for (int i = 0; i < 10; i++) {
            FakeHost host = host().ready();
            IntStream.range(0, 31).forEach(_ -> host.read(1, 0, 2048));
        }
        assertThat(host().ready().read(2, 0, 2048).status()).isZero();
    }

    @Test
    void theCacheEpochOutlivesOnlyAHarmlessRestart(@TempDir Path state) throws IOException {
        UUID first = epochOfOneRun(state, false);
        assertThat(epochOfOneRun(state, true)).as("after a restart").isEqualTo(first);
        UUID afterFailure = epochOfOneRun(state, false);
        assertThat(afterFailure).as("after a failed sync").isNotEqualTo(first);
        disk.caches = "second boot";
        assertThat(epochOfOneRun(state, false)).as("after a reboot").isNotIn(first, afterFailure);
        assertThat(epochOfOneRun(null, false)).as("with no state").isNotEqualTo(epochOfOneRun(null, false));
        bench.serve(disk);
    }

    @Test
    void aFullDiskEndsTheCacheEpochOnlyIfItFailedASync() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        UUID before = epoch(host);
        Command durable = Io.blocks(new Command(), Opcode.WRITE, 1, 0, 1, true);
        disk.errno = Errno.ENOSPC;

        assertThat(Status.code(host.io.send(durable, FakeHost.filled(1, 1)).status()))
                .isEqualTo(Status.CAPACITY_EXCEEDED);
        assertThat(epoch(host)).isEqualTo(before);

        disk.syncFailed = true;
        host.io.send(durable, FakeHost.filled(1, 1));
        assertThat(epoch(host)).isNotEqualTo(before);
    }

    private UUID epochOfOneRun(Path state, boolean failSync) throws IOException {
        try (TargetBench run = new TargetBench()) {
            run.stateDirectory = state;
            FakeHost host = new FakeHost(run.serve(disk)).ready();
            UUID epoch = epoch(host);
            disk.errno = failSync ? Errno.EIO : 0;
            assertThat(Status.isSuccess(host.flush().status())).isEqualTo(!failSync);
            assertThat(epoch(host).equals(epoch)).isEqualTo(!failSync);
            return epoch;
        }
    }

    @Test
    void aDiscardStartsNoRangeAfterTheKeepAliveDeadline() throws IOException {
        bench.serve(disk);
        FakeHost host = hostWithKeepAlive(1000);
        disk.stalls = true;
        host.discard(0, 5);
        bench.pause(Duration.ofSeconds(2));
        disk.resume();
        // The lanes wake before the control reactor has seen the time.
        for (int turn = 0; turn < 4; turn++) {
            bench.reactors.stream().skip(1).forEach(reactor -> reactor.turn());
        }
        bench.settle();
        assertThat(disk.log).containsExactly("DISCARD");
        assertThat(host.io.destroyed).isTrue();
    }
}
