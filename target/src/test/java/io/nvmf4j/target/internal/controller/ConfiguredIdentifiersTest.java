package io.nvmf4j.target.internal.controller;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.target.internal.stats.BackendStats;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** When other storage under the same UUID and NGUID is the same disk, and when it is not. */
class ConfiguredIdentifiersTest extends ChangingDisks {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aDiskWithTheOldOnesIdentifiersWaitsForEveryPathOfItsHost(boolean otherShutsDown) throws IOException {
        bench.serve(named(a));
        FakeHost first = scan(new FakeHost(bench).ready());
        scan(onPort(2)).admin.drop(false);
        a.replaced = true;
        bench.put(named(b));
        rescan(first);
        assertRefused(first);

        first.admin.drop(false);
        first = scan(new FakeHost(bench).ready());
        rescan(first);
        assertRefused(first);

        first.setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.NAMESPACES_CHANGED.bit())
                .result();
        first.log(Admin.LOG_CHANGED_NAMESPACES, 0, 4096).result();
        Call event = first.askForEvent();
        FakeHost second = onPort(2);
        assertThat(list(second)).isEmpty();
        assertThat(list(first)).isEmpty();
        if (otherShutsDown) {
            bench.elapse(SECOND);
            assertThat(list(second)).containsExactly(1);
            second.configure(FakeHost.ENABLED | Property.CC_SHUTDOWN_NORMAL);
            second.admin.drop(false);
        } else {
            rescan(second);
            assertWritesTo(second, b);
        }
        assertThat(event.result()).isEqualTo(AsyncEvent.NAMESPACES_CHANGED.result());
        assertWritesTo(scan(first), b);
    }

    @Test
    void twoConnectedPathsBothGetADiskWithTheOldOnesIdentifiers() throws IOException {
        bench.serve(named(a));
        List<FakeHost> paths = List.of(scan(new FakeHost(bench).ready()), scan(onPort(2)));
        a.replaced = true;
        bench.put(named(b));
        paths.forEach(path -> assertThat(list(path)).isEmpty());
        bench.elapse(SECOND);
        paths.forEach(path -> assertWritesTo(scan(path), b));
    }

    @Test
    void storageThatMovesUnderItsConfiguredIdentifiersIsTheSameDisk() throws IOException {
        bench.serve(named(a));
        FakeHost host = scan(new FakeHost(bench).ready());
        bench.put(named(b));
        assertWritesTo(host, b);
    }

    @ParameterizedTest
    @ValueSource(strings = {"change", "removal", "restart", "kill"})
    void noIdentifiersMakeTheSuccessorOfReplacedStorageTheSameDisk(String by) throws IOException {
        bench.serve(named(a));
        scan(new FakeHost(bench).ready());
        a.replaced = true;
        if (by.equals("kill")) {
            bench.elapse(BackendStats.HUNG_AFTER);
            a.replaced = false; // A killed target has no last look.
        }
        if (by.equals("removal")) {
            bench.await(bench.engine.removeSubsystem(TargetBench.NQN));
        } else if (!by.equals("change")) {
            restart();
        }
        bench.put(named(b));
        FakeHost host = new FakeHost(bench).ready();
        assertRefused(host);
        rescan(host);
        assertWritesTo(host, b);
    }

    @Test
    void aHostThatOnlyReconnectsNeverGetsASuccessorWithTheSameIdentifiers() throws IOException {
        bench.serve(named(a));
        FakeHost host = scan(new FakeHost(bench).ready());
        a.replaced = true;
        bench.put(named(b));
        for (int i = 0; i < 6; i++) {
            host.configure(FakeHost.ENABLED | Property.CC_SHUTDOWN_NORMAL);
            host.admin.drop(false);
            host = new FakeHost(bench).ready();
            assertThat(list(host)).isEmpty();
            assertRefused(host);
        }
    }

    @Test
    void storageThatWasUnpluggedAndIsBackIsTheSameDiskAndCanMove() throws IOException {
        replaceAndRestart();
        bench.put(named(new Disk("a")));
        bench.put(named(b));
        assertWritesTo(new FakeHost(bench).ready(), b);
    }

    @Test
    void replacedStorageMayBeServedUnderAnotherNsidBesideItsSuccessor() throws IOException {
        replaceAndRestart();
        bench.put(named(b, new Disk("a")));
        assertRefused(new FakeHost(bench).ready());
    }

    @Test
    void aChangeThatFailsDoesNotForgetThatStorageWasReplaced() throws IOException {
        replaceAndRestart();
        Files.writeString(state.resolve(new UUID(1, 2) + ".reservations"), "damaged");
        assertThatThrownBy(() -> bench.put(named(b, new Disk("a")))).hasMessageContaining("are damaged");

        bench.put(named(b));
        FakeHost host = new FakeHost(bench).ready();
        assertRefused(host);
        rescan(host);
        assertWritesTo(host, b);
    }

    private void replaceAndRestart() throws IOException {
        bench.serve(named(a));
        scan(new FakeHost(bench).ready());
        a.replaced = true;
        restart();
    }

    @Test
    void identifiersThatLeaveStorageWhichIsStillServedAreRefused() throws IOException {
        bench.serve(named(a, b));
        assertThatThrownBy(() -> bench.put(named(b, a)))
                .hasMessageContaining("namespace 1 of " + TargetBench.NQN
                        + " has the identifiers of the storage that is now namespace 2");
        assertWritesTo(new FakeHost(bench).ready(), a);
    }
}
