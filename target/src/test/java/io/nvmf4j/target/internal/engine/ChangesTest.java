package io.nvmf4j.target.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

/** Discovery, and changes to a running target. */
class ChangesTest extends OnBench {
    private static final String OTHER = "nqn.2026-12.org.example:other";

    private FakeHost discoverer() {
        FakeHost host = host();
        host.subsystem = Nqn.DISCOVERY;
        return host.enable();
    }

    @Test
    void discoveryListsWhatThisHostMayUse() throws IOException {
        bench.serve(
                TargetBench.subsystem(TargetBench.NQN, Set.of(FakeHost.NQN), disk),
                TargetBench.subsystem(OTHER, Set.of("someone else")));
        FakeHost host = discoverer();
        assertThat(DiscoveryLog.readFrom(host.log(Admin.LOG_DISCOVERY, 0, 8192).page())
                        .entries())
                .extracting(entry -> entry.nqn() + " " + entry.service())
                .containsExactly(Nqn.DISCOVERY + " 1", TargetBench.NQN + " 1", TargetBench.NQN + " 2");
        assertThat(host.log(Admin.LOG_DISCOVERY, 3 * 1024 + 32, 4).data).containsExactly('2', 0, 0, 0);
        assertThat(Status.code(host.log(Admin.LOG_DISCOVERY, 2, 4).status())).isEqualTo(Status.INVALID_FIELD);
    }

    @Test
    void threeChangesGiveThreeDiscoveryEvents() throws IOException {
        bench.serve(disk);
        FakeHost host = discoverer();
        host.setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.DISCOVERY_CHANGED.bit())
                .result();
        for (int i = 1; i <= 3; i++) {
            Call event = host.askForEvent();
            bench.put(TargetBench.subsystem("hidden" + i, Set.of("someone else")));
            assertThat(event.isAnswered()).isFalse();
            bench.put(TargetBench.subsystem(OTHER + i, Set.of()));
            assertThat(event.result()).isEqualTo(0x0070F002);
            assertThat(DiscoveryLog.NUMREC.get(
                            host.log(Admin.LOG_DISCOVERY, 0, 20).page()))
                    .isEqualTo(3 + 2 * i);
        }
    }

    @Test
    void namespacesComeAndGoWithoutDisturbingTheRest() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        host.setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.NAMESPACES_CHANGED.bit())
                .result();
        Call event = host.askForEvent();
        Disk second = new Disk("second");
        bench.put(TargetBench.subsystem(disk, second));
        assertThat(event.result()).isEqualTo(0x00040002);
        assertThat(host.log(Admin.LOG_CHANGED_NAMESPACES, 0, 8).data).containsExactly(2, 0, 0, 0, 0, 0, 0, 0);

        second.stalls = true;
        Call running = host.read(2, 0, 1);
        CompletableFuture<Void> removal = bench.engine.putSubsystem(TargetBench.subsystem(disk));
        bench.settle();
        assertThat(Status.code(host.read(2, 0, 1).status())).isEqualTo(Status.INVALID_NAMESPACE);
        assertThat(second.closed).isFalse();
        second.resume();
        bench.await(removal);
        assertThat(running.status()).isZero();
        assertThat(second.closed).isTrue();
        assertThat(host.write(0, 1, 1).status()).isZero();
    }

    @Test
    void aHostThatIsNoLongerAllowedIsDisconnected() throws IOException {
        bench.serve(TargetBench.subsystem(TargetBench.NQN, Set.of(FakeHost.NQN, "stays"), disk));
        FakeHost revoked = host().ready();
        FakeHost stays = host();
        stays.hostNqn = "stays";
        stays.ready();
        bench.put(TargetBench.subsystem(TargetBench.NQN, Set.of("stays"), disk));
        assertThat(revoked.io.destroyed).isTrue();
        assertThat(stays.flush().status()).isZero();
    }

    @Test
    void storageIsNotServedTwice() throws IOException {
        bench.serve(disk);
        assertThatThrownBy(() -> bench.put(TargetBench.subsystem(OTHER, Set.of(), disk)))
                .hasMessageContaining("namespace 1 of " + TargetBench.NQN + " and namespace 1 of " + OTHER
                        + " have the same storage");
    }

    @Test
    void aLostListenerComesBack() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        bench.addressIsGone = true;
        bench.acceptors.get(1).onListenerLost("its device was removed");
        bench.settle();
        bench.elapse(Duration.ofSeconds(1));
        assertThat(host.io.destroyed).isTrue();
        assertThat(bench.acceptors).containsOnlyKeys(2);
        bench.addressIsGone = false;
        bench.elapse(Duration.ofSeconds(1));
        assertThat(host().ready().flush().status()).isZero();
    }
}
