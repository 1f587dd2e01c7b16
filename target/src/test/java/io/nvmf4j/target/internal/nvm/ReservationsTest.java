package io.nvmf4j.target.internal.nvm;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.nvm.ReservationRequest.Action.ACQUIRE;
import static io.nvmf4j.proto.nvm.ReservationRequest.Action.CLEAR;
import static io.nvmf4j.proto.nvm.ReservationRequest.Action.PREEMPT;
import static io.nvmf4j.proto.nvm.ReservationRequest.Action.PREEMPT_AND_ABORT;
import static io.nvmf4j.proto.nvm.ReservationRequest.Action.REGISTER;
import static io.nvmf4j.proto.nvm.ReservationRequest.Action.RELEASE;
import static io.nvmf4j.proto.nvm.ReservationRequest.DO_NOT_PERSIST;
import static io.nvmf4j.proto.nvm.ReservationRequest.PERSIST;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.proto.nvm.ReservationLog;
import io.nvmf4j.proto.nvm.ReservationRequest;
import io.nvmf4j.proto.nvm.ReservationRequest.Action;
import io.nvmf4j.proto.nvm.ReservationStatus;
import io.nvmf4j.proto.nvm.ReservationStatus.Entry;
import io.nvmf4j.target.internal.engine.ConfigChange;
import io.nvmf4j.target.internal.spec.DerivedIds;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.Stream;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Host number n has the key n. The rules themselves are tested with {@code ReservationState}. */
class ReservationsTest extends OnBench {
    private static final int CONFLICT = Status.RESERVATION_CONFLICT | DO_NOT_RETRY;
    private static final int ABORTED = Status.PREEMPTED_AND_ABORTED | DO_NOT_RETRY;

    @TempDir
    Path directory;

    private static FakeHost host(TargetBench bench, int number) {
        FakeHost host = new FakeHost(bench);
        host.hostId = new UUID(0, number);
        return host.ready();
    }

    private static Call send(FakeHost host, Action action, int type, long otherKey, int persistence) {
        Command command = new Command();
        byte[] data = new byte[ReservationRequest.dataBytes(action.opcode)];
        new ReservationRequest(action, type, host.hostId.getLeastSignificantBits(), otherKey, false, persistence)
                .writeTo(command, 1, MemorySegment.ofArray(data), 0);
        return host.io.send(command, data);
    }

    private static Call send(FakeHost host, Action action, int type, long otherKey) {
        return send(host, action, type, otherKey, 0);
    }

    private static Call report(FakeHost host, int lengthBytes) {
        return host.io.send(ReservationStatus.command(new Command(), 1, lengthBytes), new byte[lengthBytes]);
    }

    private static ReservationStatus report(FakeHost host) {
        return ReservationStatus.readFrom(report(host, 4096).page());
    }

    private static Call feature(FakeHost host, int opcode, int id, int value) {
        return host.admin.send(new Command().reset(opcode, 1).dwords10And11(id, value));
    }

    private FakeHost registrant(int number) {
        FakeHost host = host(bench, number);
        send(host, REGISTER, 0, number).result();
        return host;
    }

    private List<Path> files() throws IOException {
        try (Stream<Path> all = Files.list(directory)) {
            return all.filter(file -> file.toString().contains(".reservations")).toList();
        }
    }

    /** Leaves a file in which host 1 holds an Exclusive Access reservation. */
    private Path reserveInAnEarlierRun() throws IOException {
        bench.stateDirectory = directory;
        try (TargetBench earlier = new TargetBench()) {
            earlier.stateDirectory = directory;
            FakeHost host = host(earlier.serve(new Disk("disk")), 1);
            send(host, REGISTER, 0, 1, PERSIST).result();
            send(host, ACQUIRE, 2, 0).result();
        }
        assertThat(files()).hasSize(1);
        return files().getFirst();
    }

    @ParameterizedTest
    @CsvSource({"1, r, r", "2, '', ''", "3, rw, r", "4, rw, ''", "5, rw, r", "6, rw, ''"})
    void eachTypeAllowsTheAccessThatItShould(int type, String registrant, String stranger) throws IOException {
        bench.serve(disk);
        FakeHost holder = registrant(1);
        List<FakeHost> hosts = List.of(holder, host(bench, 1), registrant(2), host(bench, 3));
        List<String> rights = List.of("rw", "rw", registrant, stranger);
        send(holder, ACQUIRE, type, 0).result();
        for (int i = 0; i < hosts.size(); i++) {
            FakeHost host = hosts.get(i);
            assertThat(List.of(host.read(1, 0, 1), host.compare(0, FakeHost.filled(1, 0))))
                    .extracting(Call::status)
                    .containsOnly(rights.get(i).contains("r") ? 0 : CONFLICT);
            assertThat(List.of(
                            host.write(0, 1, 0),
                            host.flush(),
                            host.io.send(Io.blocks(new Command(), Opcode.WRITE_ZEROES, 1, 0, 1, false)),
                            host.io.send(Io.deallocate(new Command(), 1, 1), new byte[16]),
                            host.copy(9, 0, 1),
                            FusedTest.swap(host, 0, 0, 0).write()))
                    .extracting(Call::status)
                    .containsOnly(rights.get(i).contains("w") ? 0 : CONFLICT);
        }
        send(holder, RELEASE, type, 0).result();
        hosts.getLast().write(0, 1, 1).result();
    }

    @Test
    void registrationsOutliveConnectionsInShortAndFullReports() throws IOException {
        bench.serve(disk);
        FakeHost leaving = registrant(1);
        FakeHost staying = registrant(2);
        send(leaving, ACQUIRE, 1, 0).result();
        leaving.admin.drop(false);
        assertThat(report(staying))
                .isEqualTo(new ReservationStatus(
                        2,
                        1,
                        false,
                        List.of(
                                new Entry(0xFFFF, true, 1, leaving.hostId),
                                new Entry(staying.controllerId, false, 2, staying.hostId))));
        byte[] full = report(staying, 4096).data;
        for (int length : new int[] {4, 24, 64, 100, 192, 1 << 20}) {
            Call part = report(staying, length);
            part.result();
            assertThat(Arrays.mismatch(part.data, Arrays.copyOf(full, length))).isEqualTo(-1);
        }
        assertThat(staying.write(0, 1, 1).status()).isEqualTo(CONFLICT);
        host(bench, 1).write(0, 1, 1).result();
    }

    @Test
    void aWrongCommandGetsItsStatus() throws IOException {
        bench.serve(disk);
        FakeHost host = host(bench, 1);
        Command register = new Command().reset(Opcode.RESERVATION_REGISTER, 1);
        assertThat(List.of(
                        host.io.send(register.dwords10And11(3, 0), new byte[16]),
                        host.io.send(register.dwords10And11(0, 0), new byte[8]),
                        send(host, REGISTER, 0, 1, 1),
                        send(host, REGISTER, 0, 1, PERSIST),
                        send(host(bench, 0), REGISTER, 0, 1),
                        host.io.send(new Command().reset(Opcode.RESERVATION_REPORT, 1), new byte[4]),
                        report(host, (1 << 20) + 4),
                        feature(host, Opcode.SET_FEATURES, Admin.FEATURE_RESERVATION_PERSISTENCE, 1)))
                .extracting(call -> call.status() ^ DO_NOT_RETRY)
                .containsExactly(0x02, 0x0F, 0x02, 0x02, 0x27, 0x18, 0x02, 0x10E);
        assertThat(report(host).entries()).isEmpty();
    }

    @Test
    void aBackendThatCannotSupportThemOffersNone() throws IOException {
        disk.supportsReservations = false;
        bench.serve(disk);
        FakeHost host = host(bench, 1);
        assertThat(IdentifyNamespace.RESCAP.get(
                        host.identify(Admin.CNS_NAMESPACE, 1).page()))
                .isZero();
        assertThat(send(host, REGISTER, 0, 1).status()).isEqualTo(Status.INVALID_OPCODE | DO_NOT_RETRY);
    }

    @Test
    void preemptAndAbortEndsOnlyWhenNoCommandOfTheVictimCanLand() throws IOException {
        bench.serve(disk);
        FakeHost victim = registrant(1);
        FakeHost fencer = registrant(2);
        disk.stalls = true;
        Call inBackend = victim.write(0, 1, 1);
        Call reading = victim.read(1, 0, 1);
        FusedTest.Pair claiming = FusedTest.swap(victim, 5, 0, 1);
        Call held = victim.write(5, 1, 1);
        bench.put(TargetBench.subsystem(new NamespacePolicy(true, 1, 0), disk));
        Call copying = victim.copy(20, 0, 1);
        Call throttled = victim.write(7, 1, 1);

        // No reservation is held, so only the abort stops these.
        Call fence = send(fencer, PREEMPT_AND_ABORT, 1, 1);
        assertThat(fence.isAnswered()).isFalse();
        assertThat(throttled.status()).isEqualTo(ABORTED);
        disk.resume();
        bench.settle();
        fence.result();
        inBackend.result();
        assertThat(List.of(reading, claiming.write(), held, copying))
                .extracting(Call::status)
                .containsOnly(ABORTED);
        assertThat(disk.log).containsOnlyOnce("WRITE");
    }

    @Test
    void aDiscardThatIsAbortedBetweenItsRangesSaysSo() throws IOException {
        bench.serve(disk);
        FakeHost victim = registrant(1);
        FakeHost fencer = registrant(2);
        disk.stalls = true;
        Call discard = victim.discard(0, 5);
        Call fence = send(fencer, PREEMPT_AND_ABORT, 1, 1);
        disk.resume();
        bench.settle();
        fence.result();
        assertThat(discard.status()).isEqualTo(ABORTED);
        assertThat(disk.log).containsExactly("DISCARD");
    }

    @Test
    void noticesQueueUpAndCanBeMasked() throws IOException {
        bench.serve(disk);
        FakeHost actor = registrant(1);
        FakeHost listening = registrant(2);
        FakeHost deaf = registrant(3);
        feature(deaf, Opcode.SET_FEATURES, Admin.FEATURE_RESERVATION_MASK, 0b1100)
                .result();
        assertThat(feature(deaf, Opcode.GET_FEATURES, Admin.FEATURE_RESERVATION_MASK, 0)
                        .result())
                .isEqualTo(0b1100);
        List<Call> events = List.of(listening.askForEvent(), actor.askForEvent(), deaf.askForEvent());
        send(actor, ACQUIRE, 3, 0).result();
        send(actor, RELEASE, 3, 0).result();
        send(actor, PREEMPT, 3, 2).result();
        send(actor, CLEAR, 0, 0).result();
        assertThat(events).extracting(Call::isAnswered).containsExactly(true, false, false);
        assertThat(events.getFirst().result()).isEqualTo(0x80_00_06);
        assertThat(Stream.generate(() ->
                                listening.log(Admin.LOG_RESERVATIONS, 0, 64).page())
                        .limit(3)
                        .map(page -> Stream.of(
                                        ReservationLog.COUNT,
                                        ReservationLog.TYPE,
                                        ReservationLog.AVAILABLE,
                                        ReservationLog.NSID)
                                .map(field -> field.getInt(page))
                                .toList()))
                .containsExactly(List.of(1, 2, 1, 1), List.of(2, 1, 0, 1), List.of(0, 0, 0, 0));
    }

    @Test
    void persistentOnesSurviveARestartUntilAHostSaysOtherwise() throws IOException {
        Path file = reserveInAnEarlierRun();
        assertThat(file).content().startsWith("""
                nvmf4j reservations 1
                generation 1
                type 2
                registrant 00000000-0000-0000-0000-000000000001 0000000000000001 holder
                crc32\s""");
        bench.serve(disk);
        assertThat(host(bench, 2).read(1, 0, 1).status()).isEqualTo(CONFLICT);
        FakeHost holder = host(bench, 1);
        holder.write(0, 1, 1).result();
        send(holder, REGISTER, 0, 1, DO_NOT_PERSIST).result();
        assertThat(file).doesNotExist();
        feature(holder, Opcode.SET_FEATURES, Admin.FEATURE_RESERVATION_PERSISTENCE, 1)
                .result();
        assertThat(files()).containsExactly(file);
        assertThat(report(holder).persistent()).isTrue();
    }

    @Test
    void aHostThatIsRemovedWhileItWaitsForItsTurnChangesNothing() throws IOException {
        bench.stateDirectory = directory;
        bench.serve(disk);
        FakeHost holder = registrant(1);
        send(holder, ACQUIRE, 1, 0).result();
        FakeHost removed = host();
        removed.hostNqn = "removed";
        removed.hostId = new UUID(0, 2);
        send(removed.ready(), REGISTER, 0, 2).result();

        List<Runnable> slowStore = new ArrayList<>();
        bench.heldTasks = slowStore;
        send(holder, REGISTER, 0, 1, PERSIST);
        bench.heldTasks = null;
        assertThat(send(removed, PREEMPT, 1, 1).isAnswered()).isFalse();
        ConfigChange change =
                bench.engine.putSubsystem(TargetBench.subsystem(TargetBench.NQN, Set.of(FakeHost.NQN), disk));
        bench.await(change.applied());
        slowStore.forEach(Runnable::run);
        bench.await(change);
        holder.write(0, 1, 1).result();
    }

    @Test
    void preemptAndAbortEndsTheVictimsReservationCommandsThatWaitBehindIt() throws IOException {
        bench.stateDirectory = directory;
        bench.serve(disk);
        FakeHost victim = registrant(1);
        FakeHost fencer = registrant(2);
        send(fencer, REGISTER, 0, 2, PERSIST).result();

        List<Runnable> slowStore = new ArrayList<>();
        bench.heldTasks = slowStore;
        Call fence = send(fencer, PREEMPT_AND_ABORT, 1, 1);
        bench.heldTasks = null;
        Call comeback = send(victim, REGISTER, 0, 1);
        Call bystander = send(host(bench, 3), REGISTER, 0, 3);
        slowStore.forEach(Runnable::run);
        bench.settle();

        fence.result();
        bystander.result();
        assertThat(comeback.status()).isEqualTo(ABORTED);
        assertThat(report(fencer).entries()).extracting(Entry::key).containsExactly(2L, 3L);
        send(victim, REGISTER, 0, 1).result();
    }

    @Test
    void otherStorageUnderTheSameUuidKeepsThemAndDoesNotWaitForTheOld() throws IOException {
        bench.serve(disk);
        FakeHost holder = registrant(1);
        FakeHost fenced = registrant(2);
        send(holder, ACQUIRE, 1, 0).result();
        disk.stalls = true;
        holder.write(0, 1, 1);

        NamespaceIds ids = new NamespaceIds(DerivedIds.of(disk.identity()), new UUID(7, 7), 0);
        SubsystemSpec replaced =
                TargetBench.subsystem(List.of(TargetBench.namespace(1, new Disk("successor"), ids, 1)));
        assertThat(warningsOf(
                        () -> bench.await(bench.engine.putSubsystem(replaced).applied())))
                .noneMatch(line -> line.contains("no longer in force"));
        for (FakeHost host : List.of(holder, fenced)) {
            host.identify(Admin.CNS_ACTIVE_NAMESPACES, 0).result();
            bench.elapse(Duration.ofSeconds(1));
            host.identify(Admin.CNS_NAMESPACE, 1).result();
        }
        assertThat(fenced.write(0, 1, 2).status()).isEqualTo(CONFLICT);
        send(fenced, PREEMPT_AND_ABORT, 1, 1).result();
        assertThat(holder.write(0, 1, 2).status()).isEqualTo(CONFLICT);
    }

    @Test
    void reservationsThatEndWithTheirNamespaceAreLogged() throws IOException {
        bench.serve(disk);
        registrant(1);
        SubsystemSpec another = TargetBench.subsystem(new Disk("another"));
        assertThat(warningsOf(() -> bench.put(another)))
                .filteredOn(line -> line.contains("no longer in force"))
                .singleElement()
                .asString()
                .contains("namespace 1 of " + TargetBench.NQN);
        assertThat(report(host(bench, 1)).entries()).isEmpty();
    }

    private static List<String> warningsOf(Runnable change) {
        List<String> lines = new ArrayList<>();
        Logger backing = Logger.getLogger(Reservations.class.getPackageName());
        backing.setFilter(line -> line.getLevel().equals(Level.WARNING) && lines.add(line.getMessage()));
        try {
            change.run();
        } finally {
            backing.setFilter(null);
        }
        return lines;
    }

    @Test
    void aNewStateDirectoryIsSyncedInItsParentsBeforeAHostIsToldOfPersistence() throws IOException {
        Path top = directory.toRealPath();
        bench.stateDirectory = top.resolve("new/state");
        bench.serve(disk);
        Path events = top.resolve("syncs.jfr");
        try (Recording syncs = new Recording()) {
            syncs.enable("jdk.FileForce").withoutThreshold();
            syncs.start();
            send(host(bench, 1), REGISTER, 0, 1, PERSIST).result();
            syncs.dump(events);
        }
        assertThat(RecordingFile.readAllEvents(events))
                .filteredOn(event -> event.getEventType().getName().equals("jdk.FileForce"))
                .map(event -> Path.of(event.getString("path")).normalize())
                .contains(top, top.resolve("new"), top.resolve("new/state"));
    }

    @Test
    void aChangeThatCannotBeStoredDoesNotHappen(@TempDir Path elsewhere) throws IOException {
        Path file = reserveInAnEarlierRun();
        String before = Files.readString(file);
        bench.serve(disk);
        FakeHost holder = host(bench, 1);
        Path aside = Files.move(directory, elsewhere.resolve("state"));
        Files.createFile(directory);
        assertThat(Status.code(send(holder, CLEAR, 0, 0).status())).isEqualTo(Status.INTERNAL_ERROR);
        assertThat(report(holder).type()).isEqualTo(2);
        Files.delete(directory);
        Files.move(aside, directory);
        assertThat(file).hasContent(before);
        send(holder, CLEAR, 0, 0).result();
        assertThat(file).content().doesNotContain("registrant");
    }

    @ParameterizedTest
    @CsvSource({
        "reservations 1, reservations 2, newer",
        "type 2, type 1, damaged",
        "' holder', '', damaged",
        "(?s)crc32.*, '', damaged",
        "(?s).+, '', damaged"
    })
    void aFileThatCannotBeTrustedStopsTheNamespaceAndIsKept(String from, String to, String complaint)
            throws IOException {
        Path file = reserveInAnEarlierRun();
        String changed = Files.readString(file).replaceFirst(from, to);
        Files.writeString(file, changed);
        assertThatThrownBy(() -> bench.serve(disk)).hasMessageContainingAll(file.toString(), complaint, "delete");
        assertThat(file).hasContent(changed);
    }
}
