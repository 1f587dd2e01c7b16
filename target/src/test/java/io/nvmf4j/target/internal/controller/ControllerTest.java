package io.nvmf4j.target.internal.controller;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.fabrics.Property;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.target.Statuses;
import io.nvmf4j.target.internal.spec.TargetLimits;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ControllerTest extends OnBench {
    private static void assertRefused(Call call, int status, long result) {
        assertThat(Status.code(call.status())).isEqualTo(status);
        assertThat(call.completion.result()).isEqualTo(result);
    }

    @Test
    void connectNamesTheFieldAtFault() throws IOException {
        bench.serve(TargetBench.subsystem(TargetBench.NQN, Set.of(FakeHost.NQN), disk));
        FakeHost unknown = host();
        unknown.subsystem = "nqn.2026-12.org.example:other";
        assertRefused(unknown.connectAdmin(), 0x182, 0x10100);
        FakeHost stranger = host();
        stranger.hostNqn = "stranger";
        assertRefused(stranger.connectAdmin(), 0x184, 0x10200);
        assertRefused(stranger.identify(Admin.CNS_CONTROLLER, 0), 0x00C, 0);
        FakeHost host = host().enable();
        host.setFeature(Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(2)).result();
        assertRefused(host.connectIo(3), 0x182, 42);
        assertRefused(host.connect(FakeQueue.open(bench, 1, 1, 1024), 1, 1024), 0x182, 44);
        assertThat(host.connectIo(2).result()).isEqualTo(host.controllerId);
        assertRefused(host.connectIo(2), 0x00C, 0);
    }

    @Test
    void noHostJoinsAnothersController() throws IOException {
        bench.serve(disk);
        FakeHost owner = host().enable();
        FakeHost otherName = host();
        otherName.hostNqn = "other";
        FakeHost otherId = host();
        otherId.hostId = new UUID(2, 2);
        for (FakeHost intruder : List.of(otherName, otherId)) {
            intruder.controllerId = owner.controllerId;
            assertRefused(intruder.connectIo(1), 0x182, 0x10010);
        }
    }

    @Test
    void everyGrantedQueueConnects() throws IOException {
        bench.maxQueues = 32;
        bench.serve(disk);
        List<FakeHost> hosts = new ArrayList<>();
        List<Integer> grants = new ArrayList<>();
        for (int i = 0; i < 5; i++) {
            hosts.add(host().enable());
            long result = hosts.get(i)
                    .setFeature(Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(128))
                    .result();
            grants.add(Admin.decodeQueueCount((int) result));
        }
        for (int i = 0; i < 5; i++) {
            for (int queueId = 1; queueId <= grants.get(i); queueId++) {
                assertThat(hosts.get(i).connectIo(queueId).status()).isZero();
            }
        }
        assertThat(grants.stream().mapToInt(grant -> grant + 1).sum()).isBetween(20, 32);
    }

    @Test
    void aFullTargetRefusesUntilAHostLeaves() throws IOException {
        bench.maxQueues = 2;
        bench.serve(disk);
        FakeHost host = host().ready();
        assertThat(FakeQueue.open(bench, 1, 0, 32)).isNull();
        host.admin.drop(false);
        assertThat(host().ready().flush().status()).isZero();
    }

    @Test
    void aRefusalForLackOfLockedMemoryNamesThatLimit() throws IOException {
        bench.lockedBytes = 8 << 20;
        bench.serve(disk);
        assertThat(IntStream.range(0, 1000)).anyMatch(_ -> FakeQueue.open(bench, 1, 0, 32) == null);

        var status = Statuses.of(bench.engine);
        bench.settle();
        assertThat(status.join().listeners().stream().flatMap(listener -> listener.lastRefusal().stream()))
                .singleElement()
                .asString()
                .contains("the memlock limit of 8 MiB allows no more", "ulimit -l");
    }

    @Test
    void aResetIsConfirmedOnlyAfterTheLastWrite() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        disk.stalls = true;
        host.write(0, 1, 1);
        host.configure(Property.CC_ENTRY_SIZES);
        assertThat(host.io.disconnected).isTrue();
        assertThat(host.io.destroyed).isFalse();
        assertThat(host.status()).isEqualTo(Property.CSTS_READY);
        disk.resume();
        bench.settle();
        assertThat(host.status()).isZero();
        host.configure(FakeHost.ENABLED);
        host.connectIo(1).result();
        assertThat(host.read(1, 0, 1).data).containsOnly(1);
    }

    @Test
    void aShutdownFlushes() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        host.io.drop(false);
        disk.stalls = true;
        host.configure(FakeHost.ENABLED | Property.CC_SHUTDOWN_NORMAL);
        assertThat(host.status() & Property.CSTS_SHUTDOWN_MASK).isEqualTo(Property.CSTS_SHUTDOWN_RUNNING);
        disk.resume();
        bench.settle();
        assertThat(host.status()).isEqualTo(Property.CSTS_READY | Property.CSTS_SHUTDOWN_COMPLETE);
        assertThat(disk.log).containsExactly("FLUSH");
    }

    @Test
    void wrongEntrySizesAreFatal() throws IOException {
        bench.serve(disk);
        FakeHost host = host();
        host.connectAdmin().result();
        host.configure(Property.CC_ENABLE);
        assertThat(host.status()).isEqualTo(Property.CSTS_FATAL);
    }

    @Test
    void aBrokenCapsuleCostsOnlyItsController() throws IOException {
        bench.serve(disk);
        FakeHost broken = host().ready();
        FakeHost other = host().ready();
        broken.io.drop(true);
        assertThat(broken.admin.destroyed).isTrue();
        assertThat(other.write(0, 1, 1).status()).isZero();
    }

    @Test
    void aSilentHostIsDroppedAtItsDeadline() throws IOException {
        bench.serve(disk);
        FakeHost host = hostWithKeepAlive(5000);
        bench.elapse(Duration.ofSeconds(4));
        host.keepAlive().result();
        bench.elapse(Duration.ofMillis(4999));
        assertThat(host.io.disconnected).isFalse();
        bench.elapse(Duration.ofMillis(1));
        assertThat(List.of(host.io, host.admin)).allMatch(queue -> queue.destroyed);
    }

    @Test
    void aConnectionWithoutConnectIsDropped() throws IOException {
        bench.serve(disk);
        FakeQueue queue = FakeQueue.open(bench, 1, 0, 32);
        bench.elapse(Duration.ofSeconds(61));
        assertThat(queue.destroyed).isTrue();
    }

    @Test
    void aTransferThatNeverEndsCostsItsControllerAfterTheTimeout() throws IOException {
        bench.serve(disk);
        FakeHost host = host().ready();
        host.io.silent = true;
        host.read(1, 0, 1);

        bench.elapse(TargetLimits.TRANSFER_TIMEOUT.minusSeconds(1));
        assertThat(host.admin.disconnected).isFalse();
        bench.elapse(TargetLimits.TRANSFER_TIMEOUT.dividedBy(3));

        assertThat(bench.status().departures().getFirst().reason()).contains("left a transfer unfinished");
        assertThat(host.io.destroyed).isTrue();
    }

    @Test
    void theEffectsLogNamesTheIoCommandsThatChangeData() throws IOException {
        bench.serve(disk);
        int[] effects = host().enable()
                .log(Admin.LOG_COMMAND_EFFECTS, 1024, 1024)
                .page()
                .toArray(Wire.LE32);

        assertThat(IntStream.range(0, 256).filter(opcode -> effects[opcode] == 3))
                .containsExactlyInAnyOrder(Opcode.WRITE, Opcode.WRITE_ZEROES, Opcode.DATASET_MANAGEMENT, Opcode.COPY);
        assertThat(IntStream.range(0, 256).filter(opcode -> effects[opcode] == 1))
                .hasSize(7)
                .contains(Opcode.READ, Opcode.FLUSH, Opcode.COMPARE, Opcode.RESERVATION_ACQUIRE);
    }

    @Test
    void eventRequestsAreLimitedAndCanBeAborted() throws IOException {
        bench.serve(disk);
        FakeHost host = host().enable();
        Command first = new Command().reset(Opcode.ASYNC_EVENT_REQUEST, 0);
        Call waiting = host.admin.send(first);
        IntStream.range(0, 3).forEach(_ -> host.askForEvent());
        assertThat(Status.code(host.askForEvent().status())).isEqualTo(Status.ASYNC_EVENT_LIMIT);
        assertThat(host.admin
                        .send(new Command().reset(Opcode.ABORT, 0).dwords10And11(first.id() << 16 | 1, 0))
                        .result())
                .isEqualTo(1);
        assertThat(host.admin
                        .send(new Command().reset(Opcode.ABORT, 0).dwords10And11(first.id() << 16, 0))
                        .result())
                .isZero();
        assertThat(waiting.status()).isEqualTo(Status.ABORT_REQUESTED);
    }

    @Test
    void adminDataNeverShowsWhatItsBufferHeld() throws IOException {
        bench.serve(disk);
        FakeHost host = host().enable();
        host.identify(Admin.CNS_CONTROLLER, 0).result();
        assertThat(host.log(Admin.LOG_ERRORS, 0, 4096).page().toArray(Wire.U8)).containsOnly(0);
    }

    @Test
    void aSmallMemlockLimitShrinksWhatIsAdvertised() throws IOException {
        bench.lockedBytes = 8 << 20;
        bench.serve(disk);
        FakeHost host = host().ready();
        MemorySegment page = host.identify(Admin.CNS_CONTROLLER, 0).page();
        assertThat(IdentifyController.MDTS.get(page)).isEqualTo(5);
        assertThat(IdentifyController.MAXCMD.get(page)).isEqualTo(32);
        List<Call> writes = IntStream.range(0, 31)
                .mapToObj(i -> host.io.post(
                        Io.blocks(new Command(), Opcode.WRITE, 1, i * 256L, 256, false), FakeHost.filled(256, i)))
                .toList();
        bench.settle();
        assertThat(writes).allMatch(write -> write.status() == 0);
        assertThat(IntStream.range(0, 31)).allMatch(i -> disk.bytes[i * 256 * Disk.BLOCK] == i);
        assertThat(host.write(0, 257, 1).status()).isEqualTo(Status.INVALID_FIELD | DO_NOT_RETRY);
    }
}
