package io.nvmf4j.core.machine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.Platform;
import java.io.IOException;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Real threads. It needs two processors. */
class CpuAffinityTest {
    private final Platform platform = Platform.system();
    private final CpuList all = CpuAffinity.ofProcess();
    private final CpuList one = CpuList.of(all.stream().max().orElseThrow());
    private final CpuPlacement placement = platform.cpus().pin(one).getFirst();
    private Reactor pinned;

    @BeforeEach
    void start() throws IOException {
        assertThat(all).isNotEqualTo(one);
        pinned = platform.startDataReactor("pinned", placement);
    }

    @AfterEach
    void stop() {
        pinned.stop();
    }

    @Test
    void setUpThreadsDoNotInheritTheCpu() {
        int count = 16; // More than are idle, so the reactor starts some.
        CountDownLatch running = new CountDownLatch(count);
        Callable<CpuList> step = () -> {
            CpuList cpus = CpuAffinity.ofThisThread();
            running.countDown();
            running.await();
            return cpus;
        };
        var steps = onReactor(() -> Stream.generate(() -> Futures.call(platform.blocking(), step))
                .limit(count)
                .toList());
        assertThat(steps).extracting(CompletableFuture::join).containsOnly(all);
    }

    @Test
    void aThreadThatTheJdkStartsIsReleasedButOtherReactorsStayPinned() throws IOException {
        Reactor second = platform.startDataReactor("second", placement);
        try (ExecutorService pool = Executors.newSingleThreadExecutor()) {
            var _ = onReactor(() -> pool.submit(() -> {}));
            await().until(() -> pool.submit(CpuAffinity::ofThisThread).get(), all::equals);
            assertThat(onReactor(CpuAffinity::ofThisThread)).isEqualTo(one);
            assertThat(Futures.call(second, CpuAffinity::ofThisThread).join()).isEqualTo(one);
        } finally {
            second.stop();
        }
    }

    @Test
    void aThreadGetsItsCpusBack() throws IOException {
        try (var _ = CpuAffinity.confine(placement)) {
            assertThat(CpuAffinity.ofThisThread()).isEqualTo(one);
        }
        assertThat(CpuAffinity.ofThisThread()).isEqualTo(all);
    }

    @Test
    void aRefusalStopsOnlyAPinnedReactor() throws IOException {
        CpuList missing = CpuList.of(CpuList.MAX_CPUS - 1);
        assertThatIOException()
                .isThrownBy(() -> platform.startDataReactor("refused", new CpuPlacement(missing, 0, true)))
                .withMessageContainingAll("cannot pin a thread to CPU 8191", "cpuset");

        Reactor spread = platform.startDataReactor("spread", new CpuPlacement(missing, 0, false));
        assertThat(Futures.call(spread, CpuAffinity::ofThisThread).join()).isEqualTo(all);
        spread.stop();
    }

    private <T> T onReactor(Callable<T> call) {
        return Futures.call(pinned, call).join();
    }
}
