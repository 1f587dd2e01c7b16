package io.nvmf4j.backends.file;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.ThrowingConsumer;
import org.junit.jupiter.api.io.TempDir;

/** What one run of a target records for the next. A kill is simulated by restoring the record of that moment. */
final class SyncRecordTest extends WithFiles {
    @TempDir
    Path state;

    private Path image;

    @BeforeEach
    void createImage() throws IOException {
        image = Files.write(disk.resolve("image"), new byte[SIZE]);
    }

    @Test
    void aRestartOrAKillOnHealthyStorageKeepsTheCache() throws Throwable {
        for (Path file : new Path[] {image, Files.write(tmpfs.resolve("image"), new byte[SIZE])}) {
            image = file;
            String first = nextRun();
            assertThat(nextRun()).isEqualTo(first);
            killAfter(FileBackend::flush);
            assertThat(nextRun()).isEqualTo(first);
            killDuringASync();
            assertThat(nextRun()).isEqualTo(first);
            Files.delete(record());
        }
    }

    @Test
    void theStoredSampleIsUnderstood() throws IOException {
        String first = nextRun();
        Files.write(record(), Files.readAllBytes(Path.of("../api/stored/2/disk.sync")));
        assertThat(nextRun()).isEqualTo(first + "/5a1e0000-0000-4000-8000-000000000001");
    }

    @Test
    void aSyncIsOnRecordWhileItRuns() throws IOException {
        try (FileBackend backend = open()) {
            backend.resumeCache(state);
            Path record = record();
            AtomicBoolean seen = new AtomicBoolean();
            CompletableFuture<Void> syncs = CompletableFuture.runAsync(() -> {
                for (int i = 0; i < 100_000 && !seen.get(); i++) {
                    assertThat(backend.io.flush()).isZero();
                }
            });
            while (!seen.get() && !syncs.isDone()) {
                seen.set(Files.readString(record).startsWith("nvmf4j sync record 1 S "));
            }
            syncs.join();
            assertThat(seen).isTrue();
            assertThat(record).content().startsWith("nvmf4j sync record 1 O ");
        }
    }

    @Test
    void aKillAfterAFailedSyncLosesTheCacheOnce() throws Throwable {
        String first = nextRun();
        killAfter(backend -> SyscallFault.FDATASYNC.failWith(
                Errno.EIO, () -> assertThatIOException().isThrownBy(backend::flush)));

        String second = nextRun();
        assertThat(second).isNotEqualTo(first);
        assertThat(nextRun()).isEqualTo(second);
    }

    @Test
    void aKillDuringASyncLosesTheCacheUnlessTheNextRunCanConfirmIt() throws Throwable {
        for (SyscallFault call : new SyscallFault[] {SyscallFault.SYNCFS, SyscallFault.FDATASYNC}) {
            String before = nextRun();
            killDuringASync();
            AtomicReference<String> after = new AtomicReference<>();
            call.failWith(Errno.EPERM, () -> after.set(nextRun()));
            assertThat(after.get()).as("when %s fails", call).isNotEqualTo(before);
            assertThat(nextRun()).isNotEqualTo(before);
        }
    }

    @Test
    void aKillDuringASyncOfThePageCacheLosesTheCache() throws Throwable {
        SyscallFault.PREAD.failWith(Errno.EINVAL, () -> {
            try (FileBackend backend = open()) {
                assertThat(backend.toString()).contains("buffered I/O");
            }
            String first = nextRun();
            killAfter(FileBackend::flush);
            assertThat(nextRun()).isEqualTo(first);
            killDuringASync();
            assertThat(nextRun()).isNotEqualTo(first);
        });
    }

    @Test
    void aFileThatIsFoundShorterHasLostItsCacheEvenIfItIsExtendedAgain() throws Throwable {
        String first = nextRun();
        killAfter(backend -> backend.grow(2 * SIZE));
        assertThat(nextRun()).isEqualTo(first);
        resize(image, SIZE);

        try (FileBackend backend = open()) {
            backend.grow(2 * SIZE);
            assertThat(backend.resumeCache(state)).isNotEqualTo(first);
        }
        assertThat(nextRun()).isNotEqualTo(first);
        assertThat(logs.lines).anyMatch(line -> line.contains("1048576 bytes") && line.contains("2097152"));
    }

    @Test
    void aTruncationThatWasSeenIsOnRecordThoughTheFileIsLongAgain() throws Throwable {
        String first = nextRun();
        killAfter(backend -> {
            Files.write(image, new byte[SIZE]);
            backend.inspect();
        });
        assertThat(nextRun()).isNotEqualTo(first);
    }

    @Test
    void aRemountLosesTheCacheUnlessTheLastRunEndedWithASync() throws Throwable {
        String first = nextRun();
        recordAnotherMount();
        assertThat(nextRun()).isEqualTo(first);
        killAfter(FileBackend::flush);
        recordAnotherMount();
        assertThat(nextRun()).isNotEqualTo(first);
    }

    @Test
    void aRecordThatCouldNotBeKeptLosesTheCacheButFailsNoFlush() throws Throwable {
        String first = nextRun();
        killAfter(backend -> SyscallFault.PWRITE.failWith(Errno.ENOSPC, backend::flush));
        assertThat(nextRun()).isNotEqualTo(first);
    }

    private String nextRun() throws IOException {
        try (FileBackend backend = open()) {
            String cache = backend.resumeCache(state);
            assertThat(backend.resumeCache(state)).isEqualTo(cache);
            return cache;
        }
    }

    private void killAfter(ThrowingConsumer<FileBackend> work) throws Throwable {
        String left;
        try (FileBackend backend = open()) {
            backend.resumeCache(state);
            work.accept(backend);
            left = Files.readString(record());
        }
        Files.writeString(record(), left);
    }

    private void killDuringASync() throws Throwable {
        killAfter(backend -> backend.io.record().orElseThrow().set(SyncRecord.State.SYNCING));
    }

    private void recordAnotherMount() throws IOException {
        Files.writeString(record(), Files.readString(record()).replaceFirst("mount=\\S+", "mount=" + "0".repeat(36)));
    }

    private Path record() throws IOException {
        try (Stream<Path> files = Files.list(state)) {
            return files.findFirst().orElseThrow();
        }
    }

    private FileBackend open() throws IOException {
        return (FileBackend) Backends.file(image).open();
    }
}
