package io.nvmf4j.backends.file;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;

final class GroupSyncTest {
    private final AtomicInteger syncs = new AtomicInteger();

    @Test
    void ofTwoRacingSyncsBothFailThoughTheKernelTellsOne() throws Exception {
        Semaphore entered = new Semaphore(0);
        Semaphore gate = new Semaphore(0);
        GroupSync durability = new GroupSync(() -> {
            if (syncs.incrementAndGet() > 1) {
                return 0;
            }
            entered.release();
            gate.acquireUninterruptibly();
            return Errno.EIO;
        });
        FutureTask<Integer> told = new FutureTask<>(() -> durability.sync(durability.ticket()));
        FutureTask<Integer> untold = new FutureTask<>(() -> durability.sync(durability.ticket()));
        Thread.ofPlatform().start(told);
        entered.acquire();
        Thread rival = Thread.ofPlatform().start(untold);
        while (rival.isAlive() && rival.getState() != Thread.State.BLOCKED) {
            Thread.yield();
        }
        gate.release();
        assertThat(told.get()).isEqualTo(Errno.EIO);
        assertThat(untold.get()).isEqualTo(Errno.EIO);
    }

    @Test
    void aSyncServesThoseWhoAskedBeforeItBeganAndNoOthers() {
        AtomicReference<GroupSync> durability = new AtomicReference<>();
        AtomicLong late = new AtomicLong();
        durability.set(new GroupSync(() -> {
            syncs.incrementAndGet();
            late.set(durability.get().ticket());
            return 0;
        }));
        long first = durability.get().ticket();
        long second = durability.get().ticket();
        assertThat(durability.get().sync(first)).isZero();
        assertThat(durability.get().sync(second)).isZero();
        assertThat(syncs).hasValue(1);
        assertThat(durability.get().sync(late.get())).isZero();
        assertThat(syncs).hasValue(2);
    }
}
