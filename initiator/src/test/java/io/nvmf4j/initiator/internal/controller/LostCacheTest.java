package io.nvmf4j.initiator.internal.controller;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.CommandFailedException;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoStatus;
import io.nvmf4j.initiator.internal.device.DeviceBuffer;
import io.nvmf4j.initiator.internal.device.RemoteQueue;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.AnaLog;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** How a program learns of a lost cache, and acknowledges it. */
class LostCacheTest extends OnFakeMachine {
    private static final UUID LOCK = new UUID(7, 7);

    private int notified;

    @Test
    void failsEveryFlushOnEveryApiUntilTheAcknowledgement() {
        options.ioQueues(2);
        open();
        RemoteQueue queue = machine.result(device.openQueueAsync(1));
        loseAWrite();
        for (int i = 0; i < 3; i++) {
            assertFlushFails();
            queue.tryFlush(0);
            assertThat(IoStatus.toException(statusOf(queue))).isInstanceOf(CacheLostException.class);
            machine.result(write(2));
            machine.result(device.writeDurablyAsync(0, buffer(BLOCK, 3)));
        }

        device.acknowledgeCacheLoss();
        machine.result(device.flushAsync());
        queue.tryFlush(0);
        assertThat(statusOf(queue)).isEqualTo(IoStatus.OK);
        machine.result(device.closeAsync());
    }

    @Test
    void failsTheCloseAlthoughAFlushHasReportedTheLoss() {
        open();
        loseAWrite();
        assertFlushFails();
        machine.failure(device.closeAsync(), CacheLostException.class);
    }

    @Test
    void doesNotAcknowledgeALossThatNobodyWasToldOf() {
        open();
        loseAWrite();
        device.acknowledgeCacheLoss();
        assertFlushFails();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void keepsASecondLossThatCameBetweenTheExceptionAndTheAcknowledgement(boolean listens) {
        open();
        if (listens) {
            listen(() -> {});
        }
        loseAWrite();
        assertFlushFails();
        loseAWrite();

        device.acknowledgeCacheLoss();
        assertFlushFails();
        device.acknowledgeCacheLoss();
        machine.result(device.flushAsync());
    }

    @Test
    void failsTheFlushesThatWereCalledBeforeTheAcknowledgement() {
        open();
        RemoteQueue queue = machine.result(device.openQueueAsync(1));
        loseAWrite();
        assertFlushFails();
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.FLUSH);
        CompletableFuture<Void> sent = device.flushAsync();
        machine.result(held);
        CompletableFuture<Void> unsent = device.flushAsync();
        queue.tryFlush(0);

        device.acknowledgeCacheLoss();
        held.resultNow().run();

        machine.failure(sent, CacheLostException.class);
        machine.failure(unsent, CacheLostException.class);
        assertThat(IoStatus.toException(statusOf(queue))).isInstanceOf(CacheLostException.class);
        machine.result(device.flushAsync());
    }

    @Test
    void leavesAFlushAloneIfThereIsNothingToAcknowledge() {
        open();
        machine.result(write(1));
        CompletableFuture<Void> flush = device.flushAsync();
        device.acknowledgeCacheLoss();
        assertThat(timeOf(flush)).isZero();
        machine.result(flush);
    }

    @Test
    void tellsListenersWithoutAFlushAndLetsThemAcknowledge() {
        open();
        listen(() -> device.acknowledgeCacheLoss());
        loseAWrite();
        assertThat(notified).isOne();
        assertThat(target.io(Opcode.FLUSH)).isEmpty();
        machine.result(device.flushAsync());
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void tellsListenersOnlyOfAnotherEpoch(int epochAfter) {
        target.actAsNvmf4j(1, LOCK, new UUID(1, 1));
        open();
        listen(() -> {});
        target.actAsNvmf4j(2, LOCK, new UUID(1, epochAfter));
        loseAWrite();
        assertThat(notified).isEqualTo(epochAfter - 1);
    }

    @Test
    void ignoresTheEpochOfAnInaccessiblePath() {
        options.addPath(SECOND);
        target.actAsNvmf4j(1, LOCK, new UUID(1, 1));
        second.actAsNvmf4j(2, new UUID(8, 8), new UUID(1, 2));
        second.anaState = AnaLog.INACCESSIBLE;
        open();
        listen(() -> {});
        loseAWrite();
        machine.result(device.flushAsync());
        assertThat(notified).isZero();
    }

    @Test
    void onlyTellsListenersIfLossesAreAccepted() {
        options.acceptLostCache(true);
        open();
        listen(() -> {});
        loseAWrite();
        assertThat(notified).isOne();
        machine.result(device.flushAsync());
        machine.result(device.closeAsync());
    }

    /** Linux reports a failed write-back once, so the next flush there succeeds over the data that is gone. */
    @Test
    void takesAFailedFlushOfAnotherVendorsTargetAsALoss() {
        open();
        machine.result(write(1));
        target.script = call -> call.isIo(Opcode.FLUSH) && call.refuse(Status.INTERNAL_ERROR);
        machine.failure(device.flushAsync(), CommandFailedException.class);
        target.script = _ -> false;

        assertFlushFails();
        device.acknowledgeCacheLoss();
        machine.result(device.flushAsync());
    }

    @Test
    void aFailedFlushAlsoLosesAWriteWhoseAnswerWasNotYetPolled() {
        open();
        RemoteQueue queue = machine.result(device.openQueueAsync(1));
        DeviceBuffer data = buffer(BLOCK, 1);
        machine.run(Duration.ofSeconds(1));
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.WRITE);
        queue.tryWrite(0, data, 0, BLOCK, 0);
        assertThat(queue.poll((_, _) -> {})).isZero();
        held.resultNow().run();
        target.script = call -> call.isIo(Opcode.FLUSH) && call.refuse(Status.INTERNAL_ERROR);
        machine.failure(device.flushAsync(), CommandFailedException.class);
        target.script = _ -> false;

        assertThat(statusOf(queue)).isEqualTo(IoStatus.OK);
        assertFlushFails();
    }

    private void loseAWrite() {
        machine.result(write(1));
        target.abort();
        machine.run(Duration.ofSeconds(1));
    }

    private void assertFlushFails() {
        assertThat(machine.failure(device.flushAsync(), CacheLostException.class))
                .hasMessageContaining("acknowledgeCacheLoss");
    }

    private void listen(Runnable reaction) {
        device.addListener(new DeviceListener() {
            @Override
            public void onCacheLost() {
                notified++;
                reaction.run();
            }
        });
    }
}
