package io.nvmf4j.initiator.internal.multipath;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.initiator.ConnectFailedException;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.Geometry;
import io.nvmf4j.initiator.internal.device.DeviceBuffer;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import io.nvmf4j.initiator.internal.device.RemoteQueue;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import io.nvmf4j.proto.fabrics.DiscoveryLog;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.nvm.Io;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OpeningTest extends OnFakeMachine {
    @Test
    void namesTheStageWhicheverCommandGoesUnanswered() {
        Set<String> stages = new LinkedHashSet<>();
        for (int answered = 0; device == null; answered++) {
            int limit = target.calls.size() + answered;
            target.script = _ -> target.calls.size() > limit;
            CompletableFuture<RemoteDevice> opening = opening();
            assertThat(timeOf(opening)).isLessThanOrEqualTo(Duration.ofSeconds(10));
            if (opening.isCompletedExceptionally()) {
                ConnectFailedException failure = machine.failure(opening, ConnectFailedException.class);
                assertThat(failure).hasMessageContaining("no answer within 10 s");
                stages.add(failure.stage());
            } else {
                device = opening.resultNow();
            }
        }
        assertThat(stages)
                .containsExactly(
                        "connecting the admin queue",
                        "enabling the controller",
                        "identifying the controller",
                        "enabling events",
                        "reading the keep-alive timeout",
                        "listing the namespaces",
                        "identifying the namespace",
                        "asking for I/O queues",
                        "connecting an I/O queue");
    }

    @Test
    void keepsToWhatTheTargetAllows() {
        target.grantedQueues = 2;
        options.ioQueues(4);
        open();
        assertThat(target.sessions.getFirst().queues)
                .extracting(queue -> queue.settings.queueId())
                .containsExactly(0, 1, 2);
        assertThat(target.sessions.getFirst().queues).allMatch(queue -> queue.settings.entries() == 32);

        machine.result(device.writeAsync(BLOCK, buffer(disk.length - BLOCK, 1)));
        assertThat(target.io(Opcode.WRITE))
                .hasSize(64)
                .allMatch(call -> Io.blockCount(call.command) * BLOCK <= 16 * 1024);
        assertThat(Arrays.copyOfRange(disk, BLOCK, disk.length)).containsOnly(1);
    }

    @Test
    void fitsAnEightMiBMemlockLimitOnTwoPaths() {
        machine.lockedMemory = new LockedMemory(8 << 20);
        options.addPath(SECOND).ioQueues(16);
        open();
        DeviceBuffer large = buffer(2 << 20, 0);
        assertThat(machine.failure(device.allocateAsync(2 << 20), IOException.class))
                .hasMessageContaining("memlock limit is 8 MiB");
        machine.result(large.closeAsync());
        machine.result(device.writeAsync(0, buffer(2 << 20, 1), 0, disk.length));
        assertThat(disk).containsOnly(1);
    }

    @Test
    void theTargetCanOnlyReadTheZeroesAndTheRanges() {
        IdentifyController.ONCS.set(target.controller, IdentifyController.ONCS_DATASET_MANAGEMENT);
        List<Boolean> readOnly = new ArrayList<>();
        open();
        RemoteQueue queue = machine.result(device.openQueueAsync(1));
        target.script = call -> {
            readOnly.add(call.session.readOnly.contains(call.region()));
            return false;
        };
        machine.result(device.writeZeroesAsync(0, BLOCK));
        machine.result(device.discardAsync(0, BLOCK));
        assertThat(queue.tryDiscard(0, BLOCK, 0)).isTrue();
        assertThat(statusOf(queue)).isZero();
        assertThat(readOnly).containsExactly(true, true, true);
        target.script = _ -> false;
    }

    @Test
    void givesTheTransportItsRdmaSettings() {
        options.ackTimeout(Duration.ofMillis(4)).relaxedOrdering(false);
        open();
        assertThat(target.sessions.getFirst().settings.rdma())
                .isEqualTo(new RdmaSettings(Duration.ofMillis(4), false, false));
    }

    @Test
    void refusesAFormatWithMetadata() {
        target.namespace.set(Wire.LE16, 128, (short) 8);
        assertThat(machine.failure(opening(), ConnectFailedException.class))
                .hasMessageContaining("8 bytes of metadata");
    }

    @Test
    void saysWhenAuthenticationIsDemanded() {
        target.script = call -> call.answer(Status.SUCCESS, Fabrics.AUTHENTICATION_REQUIRED | 1, null);
        assertThat(machine.failure(opening(), ConnectFailedException.class)).hasMessageContaining("authentication");
    }

    @Test
    void refusesADiscoveryLogOfAbsurdLength() {
        MemorySegment header = MemorySegment.ofArray(new byte[DiscoveryLog.HEADER_BYTES]);
        DiscoveryLog.NUMREC.set(header, -1);
        second.script = call -> call.isAdmin(Opcode.GET_LOG_PAGE) && call.answer(Status.SUCCESS, 0, header);
        machine.targets.put("second", second);
        assertThat(machine.failure(machine.host(true).listAsync(SECOND, options.build()), ConnectFailedException.class))
                .hasMessageContaining("claims 18446744073709551615 entries");
    }

    @Test
    void reportsEachResizeAndUnmasksTheNextEvent() {
        open();
        List<Long> sizes = new ArrayList<>();
        device.addListener(new DeviceListener() {
            @Override
            public void onResized(Geometry geometry) {
                sizes.add(geometry.sizeBytes());
            }
        });
        for (long blocks : new long[] {4096, 8192}) {
            IdentifyNamespace.NSZE.set(target.namespace, blocks);
            target.raise(AsyncEvent.NAMESPACES_CHANGED);
            machine.run(Duration.ZERO);
        }
        assertThat(sizes).containsExactly(2L << 20, 4L << 20);
        assertThat(target.calls)
                .filteredOn(call ->
                        call.isAdmin(Opcode.GET_LOG_PAGE) && Admin.logId(call.command) == Admin.LOG_CHANGED_NAMESPACES)
                .hasSize(2)
                .noneMatch(call -> Admin.retainsEvent(call.command));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void writesZeroesWhereTheCommandIsMissingOrRefused(boolean advertised) {
        if (!advertised) {
            IdentifyController.ONCS.set(target.controller, 0);
        }
        target.script = call -> (call.isIo(Opcode.WRITE_ZEROES) || call.isIo(Opcode.DATASET_MANAGEMENT))
                && call.refuse(Status.INVALID_OPCODE | Status.DO_NOT_RETRY);
        Arrays.fill(disk, (byte) 1);
        open();
        machine.result(device.discardAsync(0, BLOCK));
        machine.result(device.writeZeroesAsync(BLOCK, disk.length - BLOCK));
        assertThat(Arrays.copyOfRange(disk, BLOCK, disk.length)).containsOnly(0);
        assertThat(disk[BLOCK - 1]).isOne();
        assertThat(target.io(Opcode.WRITE_ZEROES).isEmpty()).isNotEqualTo(advertised);
    }
}
