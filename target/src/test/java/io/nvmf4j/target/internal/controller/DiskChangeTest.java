package io.nvmf4j.target.internal.controller;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.target.internal.spec.DerivedIds;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A command that is meant for one disk never reaches another that has taken its nsid. */
class DiskChangeTest extends ChangingDisks {
    @Test
    void anExchangeStopsIoUntilTheHostHasSeenTheOldDiskGoAndTheNewOneCome() throws IOException {
        bench.serve(a, b);
        FakeHost host = scan(new FakeHost(bench).ready());
        host.setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.NAMESPACES_CHANGED.bit())
                .result();
        put(b, a);
        assertRefused(host);
        bench.elapse(Duration.ofMinutes(1));
        assertThat(IdentifyNamespace.NSZE.get(
                        host.identify(Admin.CNS_NAMESPACE, 1).page()))
                .isZero();
        assertThat(Status.code(host.identify(Admin.CNS_NAMESPACE_IDS, 1).status()))
                .isEqualTo(Status.INVALID_NAMESPACE);
        assertRefused(host);

        host.askForEvent().result();
        host.log(Admin.LOG_CHANGED_NAMESPACES, 0, 4096).result();
        Call event = host.askForEvent();
        assertThat(list(host)).isEmpty();
        assertThat(list(host)).isEmpty();
        assertThat(event.isAnswered()).isFalse();
        bench.elapse(SECOND);
        assertThat(event.result()).isEqualTo(AsyncEvent.NAMESPACES_CHANGED.result());
        assertThat(list(host)).containsExactly(1, 2);
        assertRefused(host);

        assertThat(uuid(host)).isEqualTo(DerivedIds.of("b"));
        assertWritesTo(host, b);
        assertThat(a.log).doesNotContain("WRITE");
    }

    @Test
    void aListThatStartsAboveTheNsidDoesNotShowItAbsent() throws IOException {
        bench.serve(a);
        FakeHost host = scan(new FakeHost(bench).ready());
        put(b);
        host.identify(Admin.CNS_ACTIVE_NAMESPACES, 1).result();
        bench.elapse(SECOND);
        assertThat(list(host)).isEmpty();
    }

    @Test
    void aDiskThatIsRemovedAndFollowedByAnotherCountsAsAChange() throws IOException {
        bench.serve(a);
        FakeHost host = scan(new FakeHost(bench).ready());
        put();
        put(b);
        assertRefused(host);
    }

    @Test
    void aSecondChangeBeforeTheHostHasRescannedStartsOver() throws IOException {
        bench.serve(a);
        FakeHost host = scan(new FakeHost(bench).ready());
        put(b);
        assertThat(list(host)).isEmpty();
        bench.elapse(SECOND);
        assertThat(uuid(host)).isEqualTo(DerivedIds.of("b"));
        put(new Disk("c"));
        assertThat(list(host)).isEmpty();
        assertRefused(host);
    }

    @Test
    void theSameDiskAndANewHostAreNotDisturbed() throws IOException {
        bench.serve(a, new Disk("other"));
        FakeHost host = scan(new FakeHost(bench).ready());
        put(a, b);
        assertWritesTo(host, a);
        assertThat(list(host)).containsExactly(1);
        FakeHost fresh = new FakeHost(bench);
        fresh.hostNqn = "nqn.2026-12.org.example:fresh";
        assertThat(list(fresh.ready())).containsExactly(1, 2);
    }

    @Test
    void aHostThatWasAwayIsHeldBackOnEachOfItsPaths() throws IOException {
        bench.serve(a);
        FakeHost first = scan(new FakeHost(bench).ready());
        scan(onPort(2)).admin.drop(false);
        put(b);
        rescan(first);
        assertWritesTo(first, b);
        first.setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.NAMESPACES_CHANGED.bit())
                .result();
        first.log(Admin.LOG_CHANGED_NAMESPACES, 0, 4096).result();
        Call event = first.askForEvent();

        FakeHost second = onPort(2);
        assertRefused(second);
        rescan(second);
        assertWritesTo(second, b);
        assertThat(event.result())
                .as("the first path may take the disk now")
                .isEqualTo(AsyncEvent.NAMESPACES_CHANGED.result());
    }

    @Test
    void aSubsystemThatIsRemovedAndAddedRemembersItsHosts() throws IOException {
        bench.stateDirectory = null;
        bench.serve(a);
        scan(new FakeHost(bench).ready());
        bench.await(bench.engine.removeSubsystem(TargetBench.NQN));
        put(b);
        assertRefused(new FakeHost(bench).ready());
    }

    @Test
    void aRestartOntoOtherStorageHoldsTheHostBackUntilItHasRescanned() throws IOException {
        bench.serve(a);
        scan(new FakeHost(bench).ready());
        restart(b);
        FakeHost host = new FakeHost(bench).ready();
        assertRefused(host);
        assertThat(list(host)).isEmpty();
        bench.elapse(SECOND);

        restart(b); // The host may never have got that list.
        host = new FakeHost(bench).ready();
        assertRefused(host);
        rescan(host);

        restart(b);
        assertWritesTo(new FakeHost(bench).ready(), b);
    }

    @Test
    void aRestartOntoTheSameStorageDisturbsNobody() throws IOException {
        bench.serve(a);
        scan(new FakeHost(bench).ready());
        restart();
        restart(a);
        assertWritesTo(new FakeHost(bench).ready(), a);
    }

    @Test
    void aHostIsOnRecordBeforeItLearnsOfADisk() throws IOException {
        bench.serve(a);
        FakeHost host = new FakeHost(bench).ready();
        List<Runnable> held = new ArrayList<>();
        bench.heldTasks = held;
        Call identify = host.identify(Admin.CNS_NAMESPACE, 1);
        assertThat(identify.isAnswered()).isFalse();
        bench.heldTasks = null;
        held.forEach(Runnable::run);
        bench.settle();
        assertThat(IdentifyNamespace.NSZE.get(identify.page())).isEqualTo(Disk.BLOCKS);
    }

    @Test
    void aStateDirectoryThatHangsDelaysAHostOnlyBriefly() throws IOException {
        bench.serve(a);
        FakeHost host = new FakeHost(bench).ready();
        List<Runnable> held = new ArrayList<>();
        bench.heldTasks = held;
        Call identify = host.identify(Admin.CNS_NAMESPACE, 1);
        bench.elapse(Duration.ofSeconds(5));
        assertThat(IdentifyNamespace.NSZE.get(identify.page())).isEqualTo(Disk.BLOCKS);
        bench.heldTasks = null;
        held.forEach(Runnable::run);
    }

    @Test
    void aHostThatShutDownIsForgotten() throws IOException {
        bench.serve(a);
        FakeHost host = scan(new FakeHost(bench).ready());
        host.configure(FakeHost.ENABLED | Property.CC_SHUTDOWN_NORMAL);
        host.admin.drop(false);
        restart(b);
        assertThat(list(new FakeHost(bench).ready())).containsExactly(1);
    }

    @Test
    void aHostThatScansOnlyOnceOnEachControllerGetsTheDiskInTheEnd() throws IOException {
        bench.serve(a);
        scan(new FakeHost(bench).ready());
        restart(b);
        FakeHost idle = new FakeHost(bench).ready();
        idle.setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.NAMESPACES_CHANGED.bit())
                .result();
        Call event = idle.askForEvent();
        List<List<Integer>> seen = new ArrayList<>();
        for (int i = 0; i < 4; i++) {
            FakeHost host = new FakeHost(bench).enable();
            seen.add(list(host));
            host.admin.drop(false);
        }
        assertThat(seen).containsExactly(List.of(), List.of(), List.of(), List.of(1));
        assertRefused(idle);
        assertThat(event.isAnswered())
                .as("an Identify after an event would put the old generation back")
                .isFalse();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aHostThatScansOnlyOnceGetsTheDiskOnANewPathToo(boolean shutsDown) throws IOException {
        bench.serve(a);
        scan(onPort(2));
        restart(b);
        List<List<Integer>> seen = new ArrayList<>();
        for (int i = 0; i < 5; i++) {
            FakeHost host = new FakeHost(bench).enable();
            seen.add(list(host));
            if (shutsDown) {
                host.configure(FakeHost.ENABLED | Property.CC_SHUTDOWN_NORMAL);
            }
            host.admin.drop(false);
        }
        assertThat(seen.getFirst()).isEmpty();
        assertThat(seen.subList(3, 5)).containsOnly(List.of(1));
        assertRefused(onPort(2));
    }

    @Test
    void anIdentifyThatThrowsAfterItsWaitEndsItsController() throws IOException {
        bench.serve(a);
        FakeHost host = new FakeHost(bench).ready();
        a.nextLockIdentityThrows = true;
        host.identify(Admin.CNS_NAMESPACE, 1);
        assertThat(host.admin.disconnected).isTrue();
        bench.await(bench.engine.removeSubsystem(TargetBench.NQN));
    }

    @Test
    void aHostThatChecksIdentityOpensTheNewDiskAtOnceButLosesTheOldOne() throws IOException {
        bench.serve(a);
        scan(new FakeHost(bench).ready());
        restart(b);
        FakeHost library = new FakeHost(bench).ready();
        Command identify = VendorExtension.markChecksIdentity(Admin.identify(new Command(), Admin.CNS_NAMESPACE, 1));
        assertThat(IdentifyNamespace.NSZE.get(
                        library.admin.send(identify, new byte[4096]).page()))
                .isEqualTo(Disk.BLOCKS);
        assertWritesTo(library, b);
        assertRefused(new FakeHost(bench).ready());
        put(new Disk("c"));
        assertRefused(library);
    }

    @Test
    void aDamagedRecordIsRefusedWithItsRemedy() throws IOException {
        bench.serve(a);
        try (Stream<Path> files = Files.list(state)) {
            Path record = files.filter(file -> file.toString().endsWith(".namespaces"))
                    .findFirst()
                    .orElseThrow();
            Files.writeString(record, Files.readString(record).replace("namespace 1", "namespace one"));
            assertThatThrownBy(() -> restart(a)).hasMessageContaining(record + " is damaged: restore it, or delete it");
        }
    }
}
