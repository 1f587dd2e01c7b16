package io.nvmf4j.initiator.internal.io;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.ReservationCommand;
import io.nvmf4j.initiator.internal.fake.FakeTarget.Call;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.admin.IdentifyNamespace;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Which answers, or missing ones, let a compare-and-write or a reservation command be sent again. */
class AtMostOnceTest extends OnFakeMachine {
    private static final int LOST = -1;

    @BeforeEach
    void advertise() {
        IdentifyController.ONCS.set(
                target.controller, IdentifyController.ONCS_COMPARE | IdentifyController.ONCS_RESERVATIONS);
        IdentifyController.FUSES.set(target.controller, IdentifyController.FUSES_COMPARE_AND_WRITE);
        IdentifyNamespace.RESCAP.set(target.namespace, IdentifyNamespace.RESCAP_ALL_TYPES);
    }

    private CompletableFuture<Boolean> swap() {
        return device.compareAndWriteAsync(0, buffer(2 * BLOCK, 1), 0, BLOCK);
    }

    /** Answers the first pair so, the Write first. A pair that is sent again succeeds. */
    private CompletableFuture<Boolean> swapAnswered(int compare, int write) {
        open();
        target.script = call -> call.command.fuse() != 0;
        CompletableFuture<Boolean> swap = swap();
        machine.until(() -> !target.io(Opcode.WRITE).isEmpty());
        target.script = _ -> false;
        if (write != LOST) {
            target.io(Opcode.WRITE).getFirst().refuse(write);
        }
        if (compare != LOST) {
            target.io(Opcode.COMPARE).getFirst().refuse(compare);
        }
        machine.run(Duration.ofMillis(1));
        if (compare == LOST || write == LOST) {
            target.abort();
        }
        return swap;
    }

    @ParameterizedTest
    @CsvSource({
        "0, 0, true, 1",
        "-1, 0, true, 1",
        "0x285, 0x009, false, 1",
        "0x285, -1, false, 1",
        "0x302, 0x302, true, 2",
        "0x009, 0x022, true, 2",
        "0x082, 0x009, true, 2"
    })
    void aPairHasAResultIfItsAnswersShowOne(int compare, int write, boolean result, int sent) {
        assertThat(machine.result(swapAnswered(compare, write))).isEqualTo(result);
        assertThat(target.io(Opcode.COMPARE)).hasSize(sent);
    }

    @ParameterizedTest
    @CsvSource({
        "0x009, 0x083, 0x083, false",
        "0x00A, 0x00A, 0x00A, false",
        "0, 0x280, 0x280, true",
        "0x006, 0x009, 0x006, true",
        "0x300, 0x300, 0x300, true",
        "0x008, 0x008, 0x008, true",
        "0x285, 0, 0x285, true"
    })
    void aPairWithoutAResultFailsWithItsStatus(int compare, int write, int cause, boolean mayHaveWritten) {
        NvmeException failure = machine.failure(swapAnswered(compare, write), CommandFailedException.class);
        assertThat(failure.nvmeStatus()).hasValue(cause);
        assertThat(failure.mayHaveWritten()).isEqualTo(mayHaveWritten);
        assertThat(target.io(Opcode.COMPARE)).hasSize(1);
    }

    @ParameterizedTest
    @CsvSource({"-1, -1", "0, -1", "-1, 0x009"})
    void aPairInDoubtFailsOnlyOnceItIsFenced(int compare, int write) {
        CompletableFuture<Boolean> swap = swapAnswered(compare, write);
        assertThat(timeOf(swap)).isGreaterThanOrEqualTo(Duration.ofSeconds(10));
        ConnectionLostException failure = machine.failure(swap, ConnectionLostException.class);
        assertThat(failure.mayHaveWritten()).isTrue();
        assertThat(failure.outcomeUnknown()).isFalse();
        assertThat(target.io(Opcode.COMPARE)).hasSize(1);
    }

    @Test
    void aFlushFailsIfAPairWasInALostCache() {
        machine.result(swapAnswered(LOST, 0));
        assertThat(machine.failure(device.flushAsync(), CacheLostException.class))
                .isNotNull();
    }

    @Test
    void aPairWaitsForTwoSlotsAndLeavesTogether() {
        options.queueSize(3);
        open();
        CompletableFuture<Call> held = target.holdNext(Opcode.READ);
        List<CompletableFuture<?>> calls = List.of(read(), swap(), read());
        machine.run(Duration.ofSeconds(1));
        assertThat(target.io(Opcode.COMPARE)).isEmpty();
        held.join().run();
        calls.forEach(machine::result);
        assertThat(target.calls.stream()
                        .filter(call -> call.queue.settings.queueId() > 0 && !call.command.isFabrics())
                        .map(call -> call.command.fuse()))
                .containsExactly(0, 1, 2, 0);
    }

    @Test
    void aQueueOfOneSlotRefusesAPair() {
        options.queueSize(2);
        open();
        assertThat(machine.failure(swap(), CommandFailedException.class)).hasMessageContaining("too small");
    }

    @Test
    void whatATargetLacksIsNotSent() {
        IdentifyController.ONCS.set(target.controller, 0);
        open();
        for (CompletableFuture<?> call : List.of(
                swap(),
                device.compareAsync(0, buffer(BLOCK, 0), 0, BLOCK),
                device.copyAsync(0, BLOCK, BLOCK),
                device.reserveAsync(ReservationCommand.register(1)))) {
            assertThat(machine.failure(call, CommandFailedException.class)).hasMessageContaining("does not support");
        }
        assertThat(target.calls).noneMatch(call -> call.queue.settings.queueId() > 0 && !call.command.isFabrics());
    }

    @Test
    void aReservationCommandIsSentAgainOnlyIfItDidNotRun() {
        open();
        target.script = call -> call.isIo(Opcode.RESERVATION_REGISTER)
                && call.refuse(
                        target.io(Opcode.RESERVATION_REGISTER).size() == 1
                                ? Status.ANA_TRANSITION
                                : Status.INTERNAL_PATH_ERROR);
        CompletableFuture<Void> register = device.reserveAsync(ReservationCommand.register(1));
        assertThat(machine.failure(register, CommandFailedException.class).mayHaveWritten())
                .isTrue();
        assertThat(target.io(Opcode.RESERVATION_REGISTER))
                .extracting(call -> call.command.dword10())
                .as("two tries, neither asking for a persistence that the target lacks")
                .containsExactly(0, 0);
    }
}
