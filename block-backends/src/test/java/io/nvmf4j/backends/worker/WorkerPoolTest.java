package io.nvmf4j.backends.worker;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.Logs;
import io.nvmf4j.backends.TestReactor;
import io.nvmf4j.backends.TestReactor.Request;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.testkit.ArrayBackend;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

final class WorkerPoolTest {
    @Test
    void aHungBackendTakesBoundedThreadsAndStallsNoOther() throws Exception {
        Semaphore entered = new Semaphore(0);
        Semaphore gate = new Semaphore(0);
        Backend hung = new ArrayBackend(4096, 4096) {
            @Override
            public void flush() {
                entered.release();
                gate.acquireUninterruptibly();
            }
        };
        try (TestReactor io = new TestReactor(new ArrayBackend(4096, 4096))) {
            List<BackendChannel> channels = List.of(io.open(hung), io.open(hung));
            List<Request> stuck =
                    IntStream.range(0, 100).mapToObj(_ -> new Request()).toList();
            IntStream.range(0, 100).forEach(i -> channels.get(i % 2).submit(stuck.get(i)));
            entered.acquire(WorkerPool.MAX_THREADS);
            assertThat(io.write(0, new byte[4096], true)).isZero();
            assertThat(entered.availablePermits()).isZero();
            gate.release(100);
            assertThat(stuck).allMatch(request -> io.await(request) == 0);
        }
    }

    @Test
    void aWorkerDoesNotInheritTheCpuOfAPinnedReactor() throws IOException {
        CpuList all = CpuAffinity.ofProcess();
        AtomicReference<CpuList> seen = new AtomicReference<>();
        Backend backend = new ArrayBackend(4096, 4096) {
            @Override
            public void flush() {
                seen.set(CpuAffinity.ofThisThread());
            }
        };
        try (var _ = CpuAffinity.confine(CpuTopology.ofProcess().pin(all).getFirst());
                TestReactor io = new TestReactor(backend)) {
            assertThat(io.flush()).isZero();
            assertThat(seen.get()).isEqualTo(all).isNotEqualTo(CpuAffinity.ofThisThread());
        }
    }

    @Test
    void threadsEndWhenIdleAndNoRequestIsLostAsTheyDo() throws IOException {
        WorkerPool workers = new WorkerPool(
                "test",
                2,
                Duration.ofNanos(20_000),
                QuietLog.about("test", System.getLogger(WorkerPoolTest.class.getName())),
                () -> _ -> 0);
        try (TestReactor io = new TestReactor(Backends.nullDevice(4096))) {
            WorkerChannel channel = new WorkerChannel(io.reactor, workers, () -> {});
            assertThat(workers.threadCount()).isZero();
            for (int i = 0; i < 3000; i++) {
                Request request = new Request();
                channel.submit(request);
                assertThat(io.await(request)).isZero();
            }
            await().until(() -> workers.threadCount() == 0);
        }
    }

    @Test
    void whateverIsThrownFailsOneRequestAndIsLoggedOnceWithACount() throws IOException {
        Backend faulty = new ArrayBackend(4096, 4096) {
            @Override
            public void discard(long offsetBytes, long lengthBytes) {
                Thread.currentThread().interrupt();
                throw new AssertionError("first\nsecond");
            }

            @Override
            public void flush() throws IOException {
                throw new IOException(Errno.describe(Errno.ENOSPC));
            }
        };
        try (Logs logs = new Logs();
                TestReactor io = new TestReactor(faulty)) {
            for (int i = 0; i < 12; i++) {
                assertThat(io.run(Operation.DISCARD, 0, 4096)).isEqualTo(Errno.EIO);
                assertThat(io.write(0, new byte[4096], false)).isZero();
            }
            assertThat(logs.lines).hasSize(2);
            assertThat(logs.lines.get(0)).contains("AssertionError", "first").doesNotContain("\n");
            assertThat(logs.lines.get(1)).contains("10 times");
            assertThat(io.write(0, new byte[4096], true)).isEqualTo(Errno.ENOSPC);
        }
    }

    @Test
    void durableMeansWriteThenFlush() throws IOException {
        List<String> calls = new CopyOnWriteArrayList<>();
        Backend recorder = new ArrayBackend(4096, 4096) {
            @Override
            public void write(long offsetBytes, MemorySegment from) {
                calls.add("write");
            }

            @Override
            public void flush() {
                calls.add("flush");
            }
        };
        try (TestReactor io = new TestReactor(recorder)) {
            io.write(0, new byte[4096], false);
            io.write(0, new byte[4096], true);
            Request zeroes = io.request(Operation.WRITE_ZEROES, 0, 4096, 0);
            zeroes.durable = true;
            io.run(zeroes);
        }
        assertThat(calls).containsExactly("write", "write", "flush", "write", "flush");
    }

    @Test
    void aReadThatFillsNothingShowsNoOldDataAndAKeptSegmentOutlivesThePool() throws IOException {
        AtomicReference<MemorySegment> kept = new AtomicReference<>();
        Backend retaining = new ArrayBackend(4096, 4096) {
            @Override
            public void read(long offsetBytes, MemorySegment into) {
                kept.set(into);
            }
        };
        try (TestReactor io = new TestReactor(retaining)) {
            io.write(0, TestReactor.pattern(1, 4096), false);
            assertThat(io.read(0, 4096)).isEqualTo(new byte[4096]);
        }
        assertThat(kept.get().fill((byte) 1).get(ValueLayout.JAVA_BYTE, 4095)).isEqualTo((byte) 1);
    }
}
