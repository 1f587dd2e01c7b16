package io.nvmf4j.initiator.internal.io;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.initiator.ConnectionLostException;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.NvmeException;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.initiator.internal.device.RemoteQueue;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.initiator.internal.multipath.Fencer;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.logging.Level;
import java.util.logging.LogRecord;
import java.util.logging.Logger;
import java.util.logging.StreamHandler;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** An exception within the library ends the call that it was working on, and the device goes on. */
class InternalErrorTest extends OnFakeMachine {
    private final Logger log = Logger.getLogger("io.nvmf4j.initiator");

    @Test
    void aWriteThatThrowsWhileItIsSentFailsOnceItIsFenced() {
        open();
        throwWhenSending(Opcode.WRITE);
        CompletableFuture<Void> write = write(1);

        assertThat(timeOf(write)).isEqualTo(ExceptionRecovery.DELAY.plus(Fencer.QUIESCE));
        NvmeException failure = machine.failure(write, NvmeException.class);
        assertThat(failure).hasMessageContaining("internal error");
        assertThat(failure.mayHaveWritten()).isTrue();
        machine.result(write(2));
        assertThat(disk[0]).isEqualTo((byte) 2);
    }

    @Test
    void aPolledQueueReportsItAsAStatus() {
        open();
        RemoteQueue queue = machine.result(device.openQueueAsync(1));
        throwWhenSending(Opcode.FLUSH);
        queue.tryFlush(0);
        assertThat(IoStatus.describe(statusOf(queue))).contains("internal error");
        queue.tryFlush(0);
        assertThat(statusOf(queue)).isEqualTo(IoStatus.OK);
    }

    /** Both statuses make the channel wake the control reactor: one before it retries the flush, and one after. */
    @ParameterizedTest
    @ValueSource(ints = {Status.INTERNAL_ERROR, Status.ANA_TRANSITION})
    void anAnswerWhoseHandlingThrowsStillEndsItsCall(int status) {
        options.acceptLostCache(true);
        open();
        machine.result(write(1));
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.FLUSH);
        CompletableFuture<Void> flush = device.flushAsync();
        machine.result(held);
        machine.run(Duration.ZERO);
        assertThat(machine.running.getFirst().prepareSleep(1)).isPositive();
        held.resultNow().refuse(status);
        throwWhenWaking();

        assertThat(machine.failure(flush, NvmeException.class)).hasMessageContaining("internal error");
        machine.result(read());
    }

    @Test
    void aFutureCompletesAlthoughItsThreadCouldNotStartAtFirst() {
        open();
        CompletableFuture<Void> read = read();
        throwWhenWaking();
        assertThat(timeOf(read)).isEqualTo(ExceptionRecovery.DELAY);
        machine.result(read);
        machine.result(read());
    }

    @Test
    void aCallThatCannotStartItsThreadDoesNotKeepTheDeviceOpen() {
        open();
        throwWhenWaking();
        assertThatThrownBy(device::reservationsAsync).isInstanceOf(OutOfMemoryError.class);
        machine.result(device.closeAsync());
    }

    /** The path logs its loss before it starts the timer for reconnecting. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void anExceptionWhileAPathIsLostFailsThatPath(boolean hasSecondPath) {
        options.controllerLossTimeout(Options.FOREVER);
        if (hasSecondPath) {
            options.addPath(SECOND);
        }
        open();
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.WRITE);
        CompletableFuture<Void> write = write(1);
        machine.result(held);
        throwWhenLogging("is reconnecting");
        target.abort();

        assertThat(timeOf(write)).isEqualTo(ExceptionRecovery.DELAY);
        assertThat(machine.failure(write, ConnectionLostException.class).outcomeUnknown())
                .isTrue();
        assertThat(state()).isEqualTo(State.FAILED);
        assertThat(device.paths().getFirst().detail()).contains("internal error");
        CompletableFuture<Void> read = read();
        assertThat(timeOf(read)).isZero();
        assertThat(read.isCompletedExceptionally()).isNotEqualTo(hasSecondPath);
    }

    @Test
    void anExceptionAfterAFailedReconnectFailsThePath() {
        options.controllerLossTimeout(Options.FOREVER);
        open();
        throwWhenLogging("cannot reconnect");
        target.listening = false;
        target.abort();

        assertThat(machine.failure(read(), ConnectionLostException.class)).hasMessageContaining("internal error");
    }

    @Test
    void anExceptionWhileFencingFailsTheWritesInDoubtAndKeepsThePath() {
        open();
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.WRITE);
        CompletableFuture<Void> write = write(1);
        machine.result(held);
        throwWhenLogging("is fenced by");
        target.abort();

        assertThat(timeOf(write)).isEqualTo(Duration.ofSeconds(12).plus(ExceptionRecovery.DELAY));
        assertThat(machine.failure(write, ConnectionLostException.class).outcomeUnknown())
                .isTrue();
        machine.result(write(2));
    }

    @Test
    void anAllocationThatCannotReachTheControlReactorDoesNotKeepTheDeviceOpen() {
        open();
        machine.run(Duration.ZERO);
        assertThat(machine.running.getFirst().prepareSleep(1)).isPositive();
        throwWhenWaking();

        machine.failure(device.allocateAsync(BLOCK), OutOfMemoryError.class);
        machine.result(device.closeAsync());
    }

    @AfterEach
    void restoreTheLog() {
        Stream.of(log.getHandlers()).forEach(log::removeHandler);
        log.setLevel(null);
    }

    private void throwWhenLogging(String text) {
        log.setLevel(Level.ALL);
        log.addHandler(new StreamHandler() {
            @Override
            public void publish(LogRecord line) {
                if (line.getMessage().contains(text)) {
                    log.removeHandler(this);
                    throw new OutOfMemoryError("a test's failure");
                }
            }
        });
    }

    private void throwWhenSending(int opcode) {
        target.script = call -> {
            if (call.isIo(opcode)) {
                target.script = _ -> false;
                throw new IllegalStateException("a test's failure");
            }
            return false;
        };
    }

    private void throwWhenWaking() {
        machine.beforeWaking = () -> {
            machine.beforeWaking = () -> {};
            throw new OutOfMemoryError("a test's failure");
        };
    }
}
