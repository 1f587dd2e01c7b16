package io.nvmf4j.target.internal.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.HealthLog;
import io.nvmf4j.target.internal.state.CacheEpoch;
import io.nvmf4j.target.internal.stats.BackendStats;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue;
import io.nvmf4j.target.testing.TargetBench;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Optional;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.concurrent.Future;
import java.util.function.BooleanSupplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** How a target shows that the storage of a namespace can no longer keep data. */
class FailedStorageTest {
    private static final int SIZE = 1 << 20;

    private final TargetBench bench = new TargetBench();

    @TempDir
    Path directory;

    @AfterEach
    void stop() {
        if (bench.engine != null) {
            Future<?> closed = bench.engine.close();
            until(closed::isDone);
        }
        bench.reactors.forEach(reactor -> reactor.close());
    }

    @Test
    void aDeletedFileDegradesItsNamespaceThoughNoHostFlushes() throws IOException {
        FakeHost host = serve(file("a"), file("b"));
        bench.elapse(BackendStats.HUNG_AFTER);
        assertThat(criticalWarning(host)).isZero();

        Files.delete(directory.resolve("b"));
        bench.elapse(BackendStats.HUNG_AFTER);

        assertThat(flushFailure(1)).isEmpty();
        assertThat(flushFailure(2).orElseThrow()).contains("deleted");
        assertThat(criticalWarning(host)).isEqualTo(HealthLog.RELIABILITY_DEGRADED);
    }

    @Test
    void storageThatHangsKeepsNoOtherFromBeingInspected() throws IOException {
        serve(file("a"), file("b"));
        bench.heldTasks = new ArrayList<>();
        bench.elapse(BackendStats.HUNG_AFTER);
        bench.heldTasks = null;

        Files.delete(directory.resolve("b"));
        bench.elapse(BackendStats.HUNG_AFTER);

        assertThat(flushFailure(2)).isPresent();
    }

    @Test
    void aUsersBackendIsDegradedForAsLongAsItsFlushesFail() throws IOException {
        UsersBackend backend = new UsersBackend();
        FakeHost host = serve(backend);
        backend.fails = true;
        assertThat(flushes(host)).isFalse();
        assertThat(flushFailure(1).orElseThrow()).contains("IOException");
        assertThat(criticalWarning(host)).isEqualTo(HealthLog.RELIABILITY_DEGRADED);

        backend.fails = false;
        assertThat(flushes(host)).isTrue();
        assertThat(flushFailure(1)).isEmpty();
        assertThat(criticalWarning(host)).isZero();
    }

    @Test
    void aFileThatWasTruncatedBetweenTwoRunsHasANewEpoch() throws IOException {
        file("a").close();
        UUID first = epochOfOneRun();
        assertThat(epochOfOneRun()).isEqualTo(first);
        try (RandomAccessFile content =
                new RandomAccessFile(directory.resolve("a").toFile(), "rw")) {
            content.setLength(SIZE / 2);
        }
        UUID second = epochOfOneRun();
        assertThat(second).isNotEqualTo(first);
        assertThat(epochOfOneRun()).isEqualTo(second);
    }

    private UUID epochOfOneRun() throws IOException {
        try (Backend backend = Backends.file(directory.resolve("a")).open()) {
            backend.grow(SIZE);
            return CacheEpoch.load(backend, directory.resolve("state"), new SplittableRandom())
                    .value();
        }
    }

    private Backend file(String name) throws IOException {
        return Backends.file(directory.resolve(name)).createWithSize(SIZE).open();
    }

    private FakeHost serve(Backend... backends) throws IOException {
        FakeHost host = new FakeHost(bench.serve(TargetBench.subsystem(backends)));
        host.keepAliveMillis = 60_000;
        return host.ready();
    }

    private boolean flushes(FakeHost host) {
        FakeQueue.Call flush = host.flush();
        until(flush::isAnswered);
        return Status.isSuccess(flush.status());
    }

    private Optional<String> flushFailure(int nsid) {
        return bench.status().namespaces().get(nsid - 1).flushFailure();
    }

    private static long criticalWarning(FakeHost host) {
        return HealthLog.CRITICAL_WARNING.get(
                host.log(Admin.LOG_HEALTH, 0, HealthLog.BYTES).page());
    }

    /** The backends have threads of their own. */
    private void until(BooleanSupplier condition) {
        await().pollInSameThread().pollInterval(Duration.ofMillis(1)).until(() -> {
            bench.settle();
            return condition.getAsBoolean();
        });
    }

    private static final class UsersBackend implements Backend {
        volatile boolean fails;

        @Override
        public long sizeBytes() {
            return SIZE;
        }

        @Override
        public int blockSize() {
            return 512;
        }

        @Override
        public String identity() {
            return "a user's";
        }

        @Override
        public void read(long offsetBytes, MemorySegment into) {
            into.fill((byte) 0);
        }

        @Override
        public void write(long offsetBytes, MemorySegment from) {}

        @Override
        public void flush() throws IOException {
            if (fails) {
                throw new IOException("on purpose");
            }
        }
    }
}
