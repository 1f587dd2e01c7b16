package io.nvmf4j.initiator.internal.multipath;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.AsyncEvent;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a device does when the port of one of its paths goes down. */
class PortDownTest extends OnFakeMachine {
    private static final Duration FLAP = Duration.ofSeconds(3);

    private final List<FakeTarget.Call> heldUp = new ArrayList<>();

    @Test
    void readsAndWritesMoveAtOnceWhereTheTargetConfirmsTheFence() {
        List.of(target, second).forEach(each -> each.actAsNvmf4j(1, new UUID(7, 7), new UUID(8, 8)));
        options.addPath(SECOND);
        open();
        silence(target);
        CompletableFuture<Void> both = CompletableFuture.allOf(read(), write(1));
        machine.run(Duration.ZERO);
        assertThat(heldUp).hasSize(2);
        report(target, false);

        assertThat(timeOf(both)).isZero();
        assertThat(both).isCompleted();
        assertThat(device.paths().getFirst().detail()).isEqualTo("port 1 went down");
        assertThat(second.io(Opcode.WRITE)).hasSize(1);
    }

    @Test
    void aWriteInFlightWaitsForItsFenceOnAnotherVendorsTarget() {
        options.addPath(SECOND);
        open();
        silence(target);
        CompletableFuture<Void> write = write(1);
        CompletableFuture<Void> read = read();
        report(target, false);

        assertThat(timeOf(read)).isZero();
        assertThat(timeOf(write)).isEqualTo(Duration.ofSeconds(12));
        assertThat(write).isCompleted();
    }

    @Test
    void theOnlyPathKeepsItsController() {
        open();
        silence(target);
        assertRidesOutAFlap();
    }

    /** As when it is a TCP path on the same cable, whose transport does not hear of the port. */
    @ParameterizedTest(name = "reported {0}")
    @ValueSource(booleans = {false, true})
    void aPathThatWentDownTooIsNoReasonToLeave(boolean reported) {
        options.addPath(SECOND);
        open();
        silence(target);
        silence(second);
        if (reported) {
            report(second, false);
        }
        assertRidesOutAFlap();
    }

    @Test
    void ioMovesOnceTheOtherPathBecomesAccessible() {
        second.anaState = AnaLog.INACCESSIBLE;
        options.addPath(SECOND);
        open();
        silence(target);
        CompletableFuture<Void> read = read();
        report(target, false);
        machine.run(Duration.ofSeconds(1));
        assertThat(state()).isEqualTo(State.OPTIMIZED);

        second.anaState = AnaLog.NON_OPTIMIZED;
        second.raise(AsyncEvent.ANA_CHANGED);
        assertThat(timeOf(read)).isZero();
        assertThat(read).isCompleted();
    }

    private void assertRidesOutAFlap() {
        CompletableFuture<Void> write = write(1);
        report(target, false);
        machine.run(FLAP);
        assertThat(write).isNotDone();
        report(target, true);
        List.of(target, second).forEach(each -> each.script = _ -> false);
        heldUp.forEach(FakeTarget.Call::run);

        assertThat(timeOf(write)).isZero();
        machine.run(Duration.ofMinutes(1));
        machine.result(device.flushAsync());
        assertThat(target.sessions).hasSize(1);
    }

    private void silence(FakeTarget behindThePort) {
        behindThePort.script = heldUp::add;
    }

    private void report(FakeTarget behindThePort, boolean up) {
        machine.run(Duration.ZERO);
        behindThePort.sessions.getLast().portListener.onPortChanged(up, up ? "port 1 is back" : "port 1 went down");
        behindThePort.listening = up;
    }
}
