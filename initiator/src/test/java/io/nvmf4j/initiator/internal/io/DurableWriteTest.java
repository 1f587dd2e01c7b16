package io.nvmf4j.initiator.internal.io;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.IdentifyController;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Durable writes to a target that may ignore Force Unit Access, as SPDK does. */
class DurableWriteTest extends OnFakeMachine {
    @ParameterizedTest
    @CsvSource({"false, 1, 1", "false, 0, 0", "true, 1, 0"})
    void flushesOnlyAnotherVendorsVolatileCache(boolean isNvmf4j, int volatileCache, int flushes) {
        IdentifyController.VWC.set(target.controller, volatileCache);
        if (isNvmf4j) {
            target.actAsNvmf4j(1, new UUID(7, 7), new UUID(1, 1));
        }
        open();
        machine.result(writeDurably(BLOCK));
        machine.result(device.closeAsync());
        assertThat(target.io(Opcode.FLUSH)).hasSize(flushes);
    }

    @Test
    void endsOnlyWithItsFlush() {
        open();
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.FLUSH);
        CompletableFuture<Void> write = writeDurably(BLOCK);
        machine.run(Duration.ofSeconds(1));
        assertThat(write).isNotDone();
        held.resultNow().run();
        machine.result(write);
    }

    @Test
    void flushesEachControllerAfterItsLastPiece() {
        options.addPath(SECOND).pathPolicy(PathPolicy.ROUND_ROBIN);
        open();
        machine.result(writeDurably(disk.length));
        assertThat(disk).containsOnly(7);
        for (FakeTarget each : List.of(target, second)) {
            assertThat(each.calls.lastIndexOf(each.io(Opcode.FLUSH).getLast()))
                    .isGreaterThan(each.calls.lastIndexOf(each.io(Opcode.WRITE).getLast()));
        }
    }

    @Test
    void writesAgainIfTheCacheIsLostBeforeTheFlush() {
        options.keepAliveTimeout(Duration.ZERO); // There is no fence then, and a write that was answered needs none.
        open();
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.FLUSH);
        CompletableFuture<Void> write = writeDurably(BLOCK);
        machine.run(Duration.ZERO);
        assertThat(held).isDone();
        disk[0] = 0;
        target.abort();

        machine.result(write);
        assertThat(disk[0]).isEqualTo((byte) 7);
        assertThat(target.io(Opcode.FLUSH)).hasSize(2);
        machine.result(device.flushAsync());
    }

    @Test
    void failsWithItsFlushAndDoesNotHideTheFailureFromLaterFlushes() {
        open();
        machine.result(write(1));
        target.script = call -> call.isIo(Opcode.FLUSH) && call.refuse(Status.INTERNAL_ERROR);
        assertThat(machine.failure(writeDurably(BLOCK), CommandFailedException.class)
                        .mayHaveWritten())
                .isTrue();
        target.script = _ -> false;
        machine.failure(device.flushAsync(), CacheLostException.class);
    }

    private CompletableFuture<Void> writeDurably(int lengthBytes) {
        return device.writeDurablyAsync(0, buffer(lengthBytes, 7));
    }
}
