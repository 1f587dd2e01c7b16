package io.nvmf4j.initiator.internal.controller;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.CacheLostException;
import io.nvmf4j.initiator.PathPolicy;
import io.nvmf4j.initiator.internal.fake.FakeTarget;
import io.nvmf4j.initiator.internal.fake.OnFakeMachine;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.admin.AnaLog;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.admin.IdentifyController;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Which writes a successful flush covers. */
class UnflushedWriteTrackerTest extends OnFakeMachine {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void countsAnotherVendorsCacheAsLostOnlyIfItIsVolatile(boolean isVolatile) {
        IdentifyController.VWC.set(target.controller, isVolatile ? 1 : 0);
        open();
        machine.result(write(1));
        target.abort();
        assertThat(flushSucceeds()).isNotEqualTo(isVolatile);
        device.acknowledgeCacheLoss();
        assertThat(flushSucceeds()).isTrue();
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void keepsACacheOnlyIfItsEpochIsUnchanged(int epochAfter) {
        target.actAsNvmf4j(1, new UUID(7, 7), new UUID(1, 1));
        open();
        machine.result(device.writeZeroesAsync(0, BLOCK));
        target.actAsNvmf4j(2, new UUID(7, 7), new UUID(1, epochAfter));
        target.abort();
        assertThat(flushSucceeds()).isEqualTo(epochAfter == 1);
    }

    @Test
    void failsEveryFlushThatCoversTheLostWrite() {
        open();
        machine.result(write(1));
        target.abort();
        List.of(device.flushAsync(), device.flushAsync())
                .forEach(flush -> machine.failure(flush, CacheLostException.class));
        device.acknowledgeCacheLoss();
        assertThat(flushSucceeds()).isTrue();
    }

    @Test
    void doesNotCountAWriteAsFlushedByAnEarlierFlush() {
        open();
        CompletableFuture<FakeTarget.Call> held = target.holdNext(Opcode.FLUSH);
        CompletableFuture<Void> early = device.flushAsync();
        machine.result(held);
        machine.result(write(1));
        held.resultNow().run();
        machine.result(early);
        target.abort();
        assertThat(flushSucceeds()).isFalse();
    }

    @Test
    void flushesEveryControllerWithoutAnEpochThatHasWrites() {
        options.addPath(SECOND).pathPolicy(PathPolicy.ROUND_ROBIN);
        open();
        machine.result(write(1));
        machine.result(write(2));
        assertThat(flushSucceeds()).isTrue();
        assertThat(List.of(target, second))
                .allMatch(each -> each.io(Opcode.FLUSH).size() == 1);
        target.abort();
        assertThat(flushSucceeds()).isTrue();
    }

    @Test
    void doesNotLetAFlushOnAnotherPathCoverASilentOne() {
        options.addPath(SECOND);
        open();
        machine.result(write(1));
        target.anaState = AnaLog.NON_OPTIMIZED;
        target.raise(AsyncEvent.ANA_CHANGED);
        machine.run(Duration.ZERO);
        target.script = _ -> true;
        assertThat(flushSucceeds()).isFalse();
    }

    @Test
    void acceptsAnOrderlyMoveToAnotherPath() {
        options.addPath(SECOND);
        open();
        machine.result(write(1));
        target.anaState = AnaLog.INACCESSIBLE;
        target.raise(AsyncEvent.ANA_CHANGED);
        machine.run(Duration.ZERO);
        assertThat(flushSucceeds()).isTrue();
    }

    private boolean flushSucceeds() {
        CompletableFuture<Void> flush = device.flushAsync();
        machine.until(flush::isDone);
        if (flush.isCompletedExceptionally()) {
            machine.failure(flush, CacheLostException.class);
        }
        return !flush.isCompletedExceptionally();
    }
}
