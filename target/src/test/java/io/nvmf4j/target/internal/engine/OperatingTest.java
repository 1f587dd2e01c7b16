package io.nvmf4j.target.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.HealthLog;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.fabrics.TransportType;
import io.nvmf4j.target.TargetStatus;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.controller.HostHistory;
import io.nvmf4j.target.internal.nvm.SafetyTest;
import io.nvmf4j.target.internal.spec.ListenerSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.TransportSpec;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

/** Listeners that change or come late, storage that hangs, and what the status says of them. */
class OperatingTest extends OnBench {
    private static final Endpoint THIRD = new Endpoint(TransportType.RDMA, "127.0.0.1", 3);

    private TargetStatus status() {
        return bench.status();
    }

    private void put(Endpoint at, Set<String> subsystems, Map<Integer, Integer> ana, DiscoveryLog.Entry... referrals) {
        bench.await(bench.engine.putListener(
                new ListenerSpec(at, ListenerSpec.ANY_ID, subsystems, ana, List.of(referrals), -1, null, true)));
    }

    private FakeHost discoverer() {
        FakeHost host = host();
        host.subsystem = Nqn.DISCOVERY;
        host.enable()
                .setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.DISCOVERY_CHANGED.bit())
                .result();
        return host;
    }

    private static List<String> ports(FakeHost discoverer) {
        return DiscoveryLog.readFrom(
                        discoverer.log(Admin.LOG_DISCOVERY, 0, 8192).page())
                .entries()
                .stream()
                .skip(1)
                .map(DiscoveryLog.Entry::service)
                .toList();
    }

    @Test
    void aListenerGivesItsSettingsToTheTransportAndKeepsThem() throws IOException {
        bench.transport = new TransportSpec(0, false, false);
        bench.serve(disk);
        Duration timeout = Duration.ofMillis(4);
        bench.await(bench.engine.putListener(
                new ListenerSpec(THIRD, ListenerSpec.ANY_ID, null, Map.of(), List.of(), 106, timeout, false)));

        assertThat(bench.listenerSettings.get(3).typeOfService()).isEqualTo(106);
        assertThat(bench.listenerSettings.get(3).rdma()).isEqualTo(new RdmaSettings(timeout, false, false));
        assertThatThrownBy(() -> put(THIRD, null, Map.of())).hasMessageContaining("remove the listener first");
    }

    @Test
    void aLateAddressWaitsAndIsDiscoveredOnlyOnceItListens() throws IOException {
        bench.serve(disk);
        FakeHost discoverer = discoverer();
        Call event = discoverer.askForEvent();
        bench.addressIsGone = true;
        put(THIRD, null, Map.of());
        bench.elapse(Duration.ofSeconds(1));
        assertThat(status().listeners().get(2).problem()).contains("no such address");
        assertThat(event.isAnswered()).isFalse();

        bench.addressIsGone = false;
        bench.elapse(Duration.ofSeconds(1));
        assertThat(status().listeners().get(2).problem()).isEmpty();
        assertThat(event.result()).isEqualTo(0x0070F002);
        assertThat(ports(discoverer)).containsExactly("1", "2", "3");
    }

    @Test
    void aListenerThatWaitsForAHostListSaysSoInASentence() throws IOException {
        bench.serve(new SubsystemSpec(
                TargetBench.NQN,
                TargetBench.namespaces(disk),
                SubsystemSpec.Access.LOOPBACK,
                Set.of(),
                1,
                9,
                "s",
                "m",
                "1",
                1,
                Map.of()));
        Endpoint remote = new Endpoint(TransportType.RDMA, "192.0.2.1", 3);
        put(remote, null, Map.of());
        assertThat(status().listeners().get(2).problem().orElseThrow()).startsWith(remote + " is not on loopback");
    }

    @Test
    void aListenerChangesItsStatesReferralsAndSubsystems() throws IOException {
        bench.serve(disk);
        FakeHost discoverer = discoverer();
        FakeHost host = host().ready();
        FakeHost elsewhere = host();
        elsewhere.port = 2;
        elsewhere.ready();
        host.setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.ANA_CHANGED.bit())
                .result();
        Call anaEvent = host.askForEvent();
        Call discoveryEvent = discoverer.askForEvent();
        put(TargetBench.FIRST, null, Map.of());
        assertThat(anaEvent.isAnswered() || discoveryEvent.isAnswered()).isFalse();

        var referral = new DiscoveryLog.Entry(3, 1, DiscoveryLog.Entry.REFERRAL, 0, "127.0.0.9", "8009", Nqn.DISCOVERY);
        put(TargetBench.FIRST, null, Map.of(1, AnaLog.INACCESSIBLE), referral);
        assertThat(anaEvent.result()).isEqualTo(0x000C0302);
        assertThat(host.read(1, 0, 1).status()).isEqualTo(Status.ANA_INACCESSIBLE);
        assertThat(discoveryEvent.isAnswered()).isTrue();
        assertThat(ports(discoverer)).containsExactly("1", "2", "8009");

        put(TargetBench.FIRST, Set.of(), Map.of());
        assertThat(host.io.destroyed).isTrue();
        assertThat(Status.code(host().connectAdmin().status())).isEqualTo(Status.CONNECT_INVALID_PARAMETERS);
        assertThat(ports(discoverer)).containsExactly("2");
        assertThat(elsewhere.read(1, 0, 1).status()).isZero();

        bench.await(bench.engine.removeListener(TargetBench.SECOND));
        assertThat(elsewhere.io.destroyed).isTrue();
        assertThat(bench.acceptors).containsOnlyKeys(1);
        assertThat(ports(discoverer)).isEmpty();
    }

    @Test
    void aHungDiskIsReportedAndRecovers() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        bench.elapse(Duration.ofMinutes(1));
        disk.stalls = true;
        Call read = host.read(1, 0, 1);
        bench.elapse(Duration.ofSeconds(4));
        assertThat(status().namespaces().getFirst().hung()).isFalse();
        bench.elapse(Duration.ofSeconds(1));
        assertThat(status().namespaces().getFirst().hung()).isTrue();

        disk.resume();
        bench.settle();
        assertThat(read.status()).isZero();
        TargetStatus.NamespaceStatus namespace = status().namespaces().getFirst();
        assertThat(namespace.hung()).isFalse();
        assertThat(namespace.counters().latencyTotal()).hasSeconds(5);
        assertThat(namespace.counters().latencyHistogram().indexOf(1L)).isEqualTo(23);
    }

    @Test
    void aHungDiskHoldsUpNoLaterChange() throws IOException {
        bench.serve(disk);
        disk.stalls = true;
        host().ready().write(0, 1, 7);
        ConfigChange removal = bench.engine.removeSubsystem(TargetBench.NQN);
        bench.await(removal.applied());
        assertThatThrownBy(() -> bench.put(TargetBench.subsystem(disk))).hasMessageContaining("is being closed");
        bench.put(TargetBench.subsystem(new Disk("other")));
        assertThat(host().ready().write(0, 1, 1).status()).isZero();
        assertThat(status().namespaces())
                .extracting(TargetStatus.NamespaceStatus::closing)
                .containsExactly(false, true);
        assertThat(removal).isNotDone();

        disk.resume();
        bench.await(removal);
        assertThat(disk.log).containsExactly("WRITE", "FLUSH");
        assertThat(status().namespaces()).hasSize(1);
    }

    @Test
    void countersOutliveConnectionsAndNamespaces() throws IOException {
        Disk second = new Disk("second");
        bench.serve(disk, second);
        FakeHost host = host();
        host.keepAliveMillis = 1000;
        host.ready().write(0, 8, 1).result();
        host.read(2, 0, 2).result();
        host.flush().result();
        disk.errno = Errno.EIO;
        assertThat(host.read(1, 0, 1).status()).isNotZero();
        disk.errno = 0;
        bench.elapse(Duration.ofSeconds(2));
        bench.put(TargetBench.subsystem(disk));
        FakeHost again = host().ready();
        again.read(1, 0, 1).result();

        TargetStatus.HostStatus seen = status().hosts().getFirst();
        assertThat(seen.departures()).isEqualTo(Map.of("keep_alive", 1L));
        assertThat(seen.controllers()).hasSize(1);
        assertThat(seen.counters())
                .extracting("reads", "writes", "otherCommands", "readBytes", "writtenBytes", "errors")
                .containsExactly(2L, 1L, 1L, 1536L, 4096L, 1L);
        assertThat(status().listeners().getFirst().counters()).isEqualTo(seen.counters());
        MemorySegment smart = again.log(Admin.LOG_HEALTH, 0, HealthLog.BYTES).page();
        assertThat(HealthLog.READ_COMMANDS.get(smart)).isEqualTo(2);
        assertThat(HealthLog.MEDIA_ERRORS.get(smart)).isEqualTo(1);
    }

    @Test
    void eachDepartureKeepsItsCause() throws IOException {
        bench.serve(disk);
        FakeHost orderly = host().ready();
        orderly.configure(FakeHost.ENABLED | Property.CC_SHUTDOWN_NORMAL);
        orderly.admin.drop(false);
        host().ready().admin.drop(false);
        host().ready().io.drop(true);
        hostWithKeepAlive(1000);
        bench.elapse(Duration.ofSeconds(2));
        host().ready().admin.send(SafetyTest.endController(host().ready())).result();
        FakeHost unwanted = host();
        unwanted.hostNqn = "unwanted";
        unwanted.ready();
        bench.put(TargetBench.subsystem(TargetBench.NQN, Set.of(FakeHost.NQN), disk));
        bench.await(bench.engine.removeSubsystem(TargetBench.NQN));

        assertThat(status().departures())
                .allMatch(departure -> !departure.reason().isBlank())
                .map(TargetStatus.Departure::cause)
                .containsExactly("shutdown", "disconnected", "error", "keep_alive", "fenced", "revoked", "removed");
    }

    @Test
    void aSubsystemMayGrantFewerQueues() throws IOException {
        bench.serve(new SubsystemSpec(
                TargetBench.NQN,
                TargetBench.subsystem(disk).namespaces(),
                SubsystemSpec.Access.ANY_HOST,
                Set.of(),
                1,
                9,
                "serial",
                "model",
                "1",
                2,
                Map.of()));
        FakeHost host = host().enable();
        assertThat(host.setFeature(Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(8))
                        .result())
                .isEqualTo(Admin.encodeQueueCount(2));
        assertThat(Status.code(host.connectIo(3).status())).isEqualTo(Status.CONNECT_INVALID_PARAMETERS);
    }

    @Test
    void aQueueThatIsLostAloneIsLoggedWithItsReason() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        List<String> lines = new ArrayList<>();
        Logger backing = Logger.getLogger(Controller.class.getPackageName());
        backing.setFilter(line -> lines.add(line.getMessage()));
        try {
            host.io.drop(false);
        } finally {
            backing.setFilter(null);
        }
        assertThat(lines).singleElement().asString().contains(FakeHost.NQN, "lost I/O queue 1: the test cut the link");
        host.keepAlive().result();
    }

    @Test
    void onlySoManyHostsAreRemembered() throws IOException {
        bench.serve(disk);
        Logger backing = Logger.getLogger(Controller.class.getPackageName());
        backing.setLevel(Level.OFF);
        try {
            for (int i = 0; i < HostHistory.MAX_ABSENT_HOSTS + 5; i++) {
                FakeHost host = host();
                host.hostNqn = "host " + i;
                host.keepAliveMillis = 100;
                host.connectAdmin().result();
                bench.elapse(Duration.ofMillis(100));
            }
        } finally {
            backing.setLevel(null);
        }
        assertThat(status().hosts()).hasSize(HostHistory.MAX_ABSENT_HOSTS);
        assertThat(status().hosts().getFirst().hostNqn()).isEqualTo("host 5");
        assertThat(status().departures()).hasSize(HostHistory.MAX_DEPARTURES);
    }
}
