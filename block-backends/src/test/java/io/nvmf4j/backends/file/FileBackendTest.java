package io.nvmf4j.backends.file;

import static io.nvmf4j.backends.TestReactor.pattern;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.TestReactor;
import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

final class FileBackendTest extends WithFiles {
    private Path file;

    @BeforeEach
    void makeFile() throws IOException {
        file = Files.write(disk.resolve("image"), pattern(1, SIZE));
    }

    @Test
    void choosesAnEngineAndSaysWhich() throws IOException {
        try (Backend onDisk = Backends.file(file).open();
                Backend inMemory = Backends.file(tmpfs.resolve("image"))
                        .createWithSize(SIZE)
                        .open()) {
            assertThat(onDisk).hasToString("file '" + file + "', 1 MiB, engine io_uring, direct I/O");
            assertThat(inMemory.toString()).endsWith("engine libaio, buffered I/O");
            assertThat(logs.lines).singleElement().asString().contains("libaio is faster");
        }
        assertThat(FileOptions.parseEngine("io_uring")).isEqualTo(Engine.IO_URING);
        assertThatIllegalArgumentException()
                .isThrownBy(() -> FileOptions.parseEngine("spdk"))
                .withMessageContaining("libaio");
    }

    @Test
    void libaioIsRefusedWhereItWouldBlock() throws IOException {
        try (FileBackend backend = open(false)) {
            OpenFile buffered = new OpenFile(
                    "'x'", backend.storage.fd(), backend.storage.stat(), new AtomicLong(SIZE), 512, false, false);
            assertRefused(() -> EngineSelector.choose(buffered, Engine.LIBAIO), "blocks without direct I/O");
        }
    }

    @Test
    void createsOnlyWhatIsMissing() throws IOException {
        Backends.file(tmpfs.resolve("new")).createWithSize(SIZE).open().close();
        assertThat(tmpfs.toFile().list()).containsExactly("new");
        assertThat(tmpfs.resolve("new")).hasSize(SIZE);
        Backends.file(file).createWithSize(SIZE).open().close();
        assertRefused(() -> Backends.file(file).createWithSize(2 * SIZE).open(), "1 MiB", "2 MiB", "not changed");
        assertThat(file).hasBinaryContent(pattern(1, SIZE));
        assertThatIllegalArgumentException()
                .isThrownBy(() ->
                        Backends.file(disk.resolve("odd")).createWithSize(5000).open());
        assertThat(disk.resolve("odd")).doesNotExist();
    }

    @Test
    void saysWhatIsWrongInOneLine() throws IOException {
        assertRefused(() -> Backends.file(disk.resolve("no\nfile")).open(), "does not exist", "give a size");
        assertRefused(() -> Backends.file(disk).open(), "is a directory");
        assertRefused(() -> Backends.file(Path.of("/dev/null")).open(), "character device");
        assertRefused(() -> Backends.file(file.resolve("x")).open(), "not a directory");
        assertRefused(
                () -> Backends.file(disk.resolve("a/b")).createWithSize(SIZE).open(), "directory does not exist");
        Files.write(file, new byte[100]);
        assertRefused(() -> Backends.file(file).open(), "less than one block");
        assertThat(disk.toFile().list()).containsExactly("image");
    }

    @Test
    void aDeniedOpenNamesTheRemedy() throws Throwable {
        Backends.file(file).open().close(); // Loads the classes while files can still be opened.
        IOException[] refusal = new IOException[1];
        SyscallFault.OPENAT.failWith(Errno.EACCES, () -> {
            try {
                Backends.file(file).open().close();
            } catch (IOException e) {
                refusal[0] = e;
            }
        });
        assertThat(refusal[0]).hasMessageContainingAll("permission denied", "read-only");
    }

    @Test
    void leavesAPartBlockAtTheEndAlone() throws IOException {
        Files.write(file, pattern(1, 10_000));
        try (Backend backend = Backends.file(file).open()) {
            assertThat(backend.sizeBytes()).isEqualTo(8192);
            backend.writeZeroes(0, 8192);
            assertThatIllegalArgumentException().isThrownBy(() -> backend.writeZeroes(8192, 4096));
        }
        assertThat(logs.lines).singleElement().asString().contains("last 1808 bytes");
        assertThat(Files.readAllBytes(file)).hasSize(10_000).endsWith(pattern(1, 10_000)[9999]);
    }

    @Test
    void readOnlyChangesNothing() throws IOException {
        try (FileBackend backend = open(true);
                TestReactor io = new TestReactor(backend)) {
            assertThat(backend.lockIdentity()).isEmpty();
            assertThat(io.write(0, new byte[4096], true)).isEqualTo(Errno.EROFS);
            assertThat(io.run(Operation.DISCARD, 0, 4096)).isEqualTo(Errno.EROFS);
            assertThat(io.flush()).isZero();
            assertRefused(() -> backend.writeZeroes(0, 4096), "read-only");
            assertThat(io.read(0, SIZE)).isEqualTo(pattern(1, SIZE));
        }
    }

    @Test
    void aWriterExcludesAllAndReadersShare() throws IOException {
        try (Backend _ = open(false)) {
            Files.readAllBytes(file); // Closing any descriptor would drop a POSIX lock.
            assertRefused(() -> open(false), "locked by another");
            assertRefused(() -> open(true), "locked by another");
        }
        try (Backend _ = open(true);
                Backend _ = open(true)) {
            assertRefused(() -> open(false), "locked by another");
        }
    }

    @Test
    void waitsForTheLock() throws Exception {
        FutureTask<Backend> second = new FutureTask<>(Backends.file(file)::open);
        try (Backend _ = open(false)) {
            Thread thread = Thread.ofPlatform().start(second);
            await().until(() -> !thread.isAlive() || thread.getState() == Thread.State.TIMED_WAITING);
            assertThat(second).isNotDone();
        }
        second.get().close();
    }

    @Test
    void theLockLastsUntilTheLastChannelClosesThoughTheRingLivesOn() throws IOException {
        try (Backend neighbour = Backends.file(disk.resolve("other"))
                        .createWithSize(SIZE)
                        .open();
                TestReactor io = new TestReactor(neighbour)) {
            Backend backend = open(false);
            BackendChannel channel = io.open(backend);
            assertThat(io.reactor.locals()).hasSize(1);
            backend.close();
            assertRefused(() -> backend.read(0, MemorySegment.ofArray(new byte[4096])), "closed");
            assertRefused(() -> open(false), "locked by another");
            channel.close();
            Backends.file(file).open().close();
            assertThat(io.read(0, 4096)).isEqualTo(new byte[4096]);
        }
    }

    /** Namespace identifiers are derived from it, so its format must be the same in every release. */
    @Test
    void theFormOfAFilesIdentityNeverChanges() throws IOException {
        Instant birth = ((FileTime) Files.getAttribute(file, "creationTime")).toInstant();
        try (FileBackend backend = open(false)) {
            assertThat(backend.identity())
                    .matches("file:[0-9a-f]+:%s:%d\\+%d:[0-9a-f]+"
                            .formatted(Files.getAttribute(file, "unix:ino"), birth.getEpochSecond(), birth.getNano()));
        }
    }

    @Test
    void identitiesFollowTheFileAndNotThePath() throws IOException {
        FileBackend first = open(false);
        first.write(0, MemorySegment.ofArray(new byte[4096]));
        first.close();
        file = Files.move(file, disk.resolve("renamed"));
        try (FileBackend renamed = open(false)) {
            assertThat(renamed.identity()).isEqualTo(first.identity()).doesNotContain("image");
            assertThat(renamed.lockIdentity()).isEqualTo(first.lockIdentity()).isNotEmpty();
            assertThat(renamed.cacheIdentity())
                    .isEqualTo(first.cacheIdentity())
                    .contains(Files.readString(Path.of("/proc/sys/kernel/random/boot_id"))
                            .strip());
        }
        Files.delete(file);
        Files.write(file, new byte[SIZE]);
        try (FileBackend replaced = open(false)) {
            assertThat(replaced.identity()).isNotEqualTo(first.identity());
            assertThat(replaced.lockIdentity()).isNotEqualTo(first.lockIdentity());
        }
    }

    @Test
    void pinsABusyPoolAndGivesItBack() throws IOException {
        long available = LockedMemory.ofProcess().availableBytes();
        try (Backend backend = open(false);
                TestReactor io = new TestReactor(backend, 8192)) {
            FixedResources fixed = ((UringRing) io.reactor.locals().get(Engine.IO_URING)).fixed;
            backend.discard(0, SIZE);
            for (int i = 0; i < FixedResources.TRANSFERS_BEFORE_PINNING; i++) {
                assertThat(fixed.buffer != null).isFalse();
                assertThat(io.run(Operation.READ, 0, 4096)).isZero();
            }
            assertThat(fixed.buffer != null).isTrue();
            assertThat(LockedMemory.ofProcess().availableBytes()).isEqualTo(available - 8192);
            assertThat(io.write(4096, pattern(5, 8192), true)).isZero();
            assertThat(io.read(4096, 8192)).isEqualTo(pattern(5, 8192));
        }
        assertThat(LockedMemory.ofProcess().availableBytes()).isEqualTo(available);
    }

    private FileBackend open(boolean readOnly) throws IOException {
        return FileBackend.open(new FileOptions(file, 0, 0, readOnly, Engine.AUTO, Duration.ZERO));
    }

    private static void assertRefused(ThrowingCallable call, String... words) {
        assertThatIOException().isThrownBy(call).withMessageContainingAll(words).withMessageNotContaining("\n");
    }
}
