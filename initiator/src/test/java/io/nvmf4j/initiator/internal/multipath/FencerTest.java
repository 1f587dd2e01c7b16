package io.nvmf4j.initiator.internal.multipath;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.internal.device.DeviceBuffer;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.VendorExtension;
import io.nvmf4j.proto.fabrics.Property;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** When a write in doubt is sent again, or failed. */
class FencerTest extends OnFakeMachine {
    private static final UUID LOCK = new UUID(7, 7);
    private static final UUID NONE = new UUID(0, 0);

    private FakeTarget.Call stalled;
    private DeviceBuffer spare;

    @ParameterizedTest
    @CsvSource({"10, false, 12", "10, true, 17", "100, false, 22", "100, true, 32"})
    void waitsForKeepAliveExpiryOnAnotherVendorsTarget(int granularity, boolean trafficBased, int seconds) {
        IdentifyController.KAS.set(target.controller, granularity);
        IdentifyController.CTRATT.set(
                target.controller, trafficBased ? IdentifyController.CTRATT_TRAFFIC_KEEPS_ALIVE : 0);
        CompletableFuture<Void> write = stall();
        target.abort();
        assertThat(timeOf(read())).as("a read, which does not wait").isLessThan(Duration.ofSeconds(1));
        machine.result(write);
        assertThat(machine.now()).isEqualTo(Duration.ofSeconds(seconds));
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void keepsTheLaterWriteOnlyWithFencing(boolean fences) {
        fencing = fences;
        CompletableFuture<Void> later = stall().thenCompose(_ -> device.writeAsync(0, spare));
        target.abort();
        machine.run(Duration.ofSeconds(4));
        stalled.run();
        machine.result(later);
        assertThat(disk[0]).isEqualTo((byte) (fences ? 'B' : 'A'));
    }

    @Test
    void countsTheWaitFromTheCloseEvenInASlowTurn() {
        CompletableFuture<Void> write = stall();
        machine.holdSetUpWork();
        target.abort();
        machine.run(Duration.ZERO);
        machine.running.getFirst().execute(() -> machine.stall(Duration.ofSeconds(9)));
        machine.releaseSetUpWork();
        machine.result(write);
        assertThat(machine.now()).isEqualTo(Duration.ofSeconds(9 + 12));
    }

    @Test
    void takesAConfirmedResetAsAFence() {
        CompletableFuture<Void> write = stall();
        stalled.queue.abort();
        assertThat(timeOf(write)).isEqualTo(Fencer.QUIESCE);
        assertThat(stalled.session.configuration & Property.CC_ENABLE).isZero();
    }

    @ParameterizedTest
    @CsvSource({"60000, 5000, 70", "500, 5000, 12", "0, 30000, 62", "0, 1000, 12", "3000, 9500, 23"})
    void waitsAsLongAsTheTargetSaysItNeeds(int quiesceMillis, long keepAliveMillis, int seconds) {
        IdentifyController.CQT.set(target.controller, quiesceMillis);
        target.keepAliveMillis = keepAliveMillis;
        CompletableFuture<Void> write = stall();
        target.abort();
        assertThat(timeOf(write)).isEqualTo(Duration.ofSeconds(seconds));
        machine.result(write);
    }

    @Test
    void usesItsOwnTimeoutIfTheTargetDoesNotTellItsOwn() {
        target.script = call -> call.isAdmin(Opcode.GET_FEATURES) && call.refuse(Status.INVALID_FIELD);
        CompletableFuture<Void> write = stall();
        target.abort();
        assertThat(timeOf(write)).isEqualTo(Duration.ofSeconds(12));
    }

    @Test
    void waitsNoLongerThanTheLossTimeoutForAHugeKeepAliveTimeout() {
        target.keepAliveMillis = 0xFFFF_FFFFL;
        CompletableFuture<Void> write = stall();
        target.abort();
        assertThat(timeOf(write)).isEqualTo(Duration.ofMinutes(10));
        assertThat(machine.failure(write, ConnectionLostException.class).outcomeUnknown())
                .isTrue();
    }

    @Test
    void waitsForTheQuiesceTimeAfterAReset() {
        IdentifyController.CQT.set(target.controller, 9000);
        CompletableFuture<Void> write = stall();
        stalled.queue.abort();
        assertThat(timeOf(write)).isEqualTo(Duration.ofSeconds(9));
    }

    @Test
    void waitsForKeepAliveExpiryDespiteAResetAfterACommandTimeout() {
        CompletableFuture<Void> write = stall();
        machine.until(() -> stalled.session.closed);
        assertThat(stalled.session.configuration & Property.CC_ENABLE).isZero();
        assertThat(timeOf(write)).isEqualTo(Duration.ofSeconds(12));
        machine.result(write);
    }

    @Test
    void doesNotFailAWriteBeforeItsFence() {
        options.fastIoFailTimeout(Duration.ZERO);
        CompletableFuture<Void> write = stall();
        target.listening = false;
        target.abort();
        assertThat(timeOf(write)).isEqualTo(Duration.ofSeconds(12));
        assertThat(machine.failure(write, ConnectionLostException.class).outcomeUnknown())
                .isFalse();
    }

    @Test
    void cannotFenceByWaitingWithoutKeepAlive() {
        options.keepAliveTimeout(Duration.ZERO);
        CompletableFuture<Void> write = stall();
        target.abort();
        assertThat(machine.failure(write, ConnectionLostException.class).outcomeUnknown())
                .isTrue();
        assertThat(target.io(Opcode.WRITE)).hasSize(1);
    }

    @Test
    void waitsForEndControllerOnAnNvmf4jTarget() {
        target.actAsNvmf4j(1, LOCK, NONE);
        VendorExtension.CONTROLLER_SERIAL.set(target.controller, 42);
        CompletableFuture<Void> write = stall();
        target.script = call -> call.isAdmin(VendorExtension.END_CONTROLLER);
        target.abort();
        machine.run(Duration.ofSeconds(30));
        assertThat(write).isNotDone();
        assertThat(VendorExtension.controllerSerial(endController().command)).isEqualTo(42);
        endController().run();
        assertThat(timeOf(write)).isZero();
        machine.result(write);
    }

    @Test
    void givesUpOnADiskThatHangsForEver() {
        target.actAsNvmf4j(1, LOCK, NONE);
        CompletableFuture<Void> write = stall();
        target.script = call -> call.isAdmin(VendorExtension.END_CONTROLLER);
        target.abort();
        assertThat(timeOf(write)).isEqualTo(Duration.ofSeconds(12 + 30));
        assertThat(machine.failure(write, ConnectionLostException.class).outcomeUnknown())
                .isTrue();
    }

    @Test
    void sendsEndControllerEvenAfterKeepAliveExpiry() {
        target.actAsNvmf4j(1, LOCK, NONE);
        CompletableFuture<Void> write = stall();
        target.script = call -> call.isAdmin(VendorExtension.END_CONTROLLER);
        target.listening = false;
        target.abort();
        machine.run(Duration.ofSeconds(20));
        target.listening = true;
        machine.run(Duration.ofSeconds(60));
        assertThat(target.io(Opcode.WRITE)).hasSize(1);
        target.script = _ -> false;
        machine.result(write);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void takesANewInstanceAsAFenceOnlyWithTheLock(boolean locked) {
        target.actAsNvmf4j(1, locked ? LOCK : NONE, NONE);
        CompletableFuture<Void> write = stall();
        target.actAsNvmf4j(2, locked ? LOCK : NONE, NONE);
        target.abort();
        assertThat(timeOf(write).toSeconds()).isEqualTo(locked ? 0 : 12);
    }

    @Test
    void ignoresTheLockOfAnEarlierInstance() {
        options.addPath(SECOND);
        target.actAsNvmf4j(1, LOCK, NONE);
        second.actAsNvmf4j(1, LOCK, NONE);
        open();
        target.actAsNvmf4j(2, LOCK, NONE);
        target.abort();
        machine.run(Duration.ofSeconds(1));
        CompletableFuture<Void> write = stall();
        target.listening = false;
        target.abort();
        assertThat(timeOf(write)).isEqualTo(Duration.ofSeconds(12));
    }

    private CompletableFuture<Void> stall() {
        if (device == null) {
            open();
        }
        spare = buffer(BLOCK, 'B');
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.WRITE);
        CompletableFuture<Void> write = write('A');
        stalled = machine.result(held);
        return write;
    }

    private FakeTarget.Call endController() {
        return target.calls.stream()
                .filter(call -> call.isAdmin(VendorExtension.END_CONTROLLER))
                .toList()
                .getLast();
    }
}
