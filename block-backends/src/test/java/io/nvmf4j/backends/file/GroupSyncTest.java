package io.nvmf4j.backends.file;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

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
    void twoRacingSyncsBothFailThoughTheKernelReportsTheErrorOnce() throws Exception {
        Semaphore entered = new Semaphore(0);
        Semaphore gate = new Semaphore(0);
        GroupSync groupSync = new GroupSync(() -> {
            if (syncs.incrementAndGet() > 1) {
                return 0;
            }
            entered.release();
            gate.acquireUninterruptibly();
            return Errno.EIO;
        });
        FutureTask<Integer> first = new FutureTask<>(() -> groupSync.sync(groupSync.ticket()));
        FutureTask<Integer> second = new FutureTask<>(() -> groupSync.sync(groupSync.ticket()));
        Thread.ofPlatform().start(first);
        entered.acquire();
        Thread rival = Thread.ofPlatform().start(second);
        await().until(() -> !rival.isAlive() || rival.getState() == Thread.State.BLOCKED);
        gate.release();
        assertThat(first.get()).isEqualTo(Errno.EIO);
        assertThat(second.get()).isEqualTo(Errno.EIO);
    }

    @Test
    void aSyncServesOnlyTicketsTakenBeforeItBegan() {
        AtomicReference<GroupSync> groupSync = new AtomicReference<>();
        AtomicLong late = new AtomicLong();
        groupSync.set(new GroupSync(() -> {
            syncs.incrementAndGet();
            late.set(groupSync.get().ticket());
            return 0;
        }));
        long first = groupSync.get().ticket();
        long second = groupSync.get().ticket();
        assertThat(groupSync.get().sync(first)).isZero();
        assertThat(groupSync.get().sync(second)).isZero();
        assertThat(syncs).hasValue(1);
        assertThat(groupSync.get().sync(late.get())).isZero();
        assertThat(syncs).hasValue(2);
    }
}
