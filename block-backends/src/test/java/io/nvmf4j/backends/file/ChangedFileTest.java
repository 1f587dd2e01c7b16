package io.nvmf4j.backends.file;

import static io.nvmf4j.backends.TestReactor.pattern;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.TestReactor;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Another program deletes, replaces, renames or truncates a file while it is served. */
final class ChangedFileTest extends WithFiles {
    @ParameterizedTest
    @EnumSource
    void nothingIsDurableInADeletedFile(Engine engine) throws IOException {
        for (Path file : files()) {
            try (FileBackend backend = open(file.getParent(), engine);
                    TestReactor io = new TestReactor(backend)) {
                assertThat(io.write(0, BLOCK, true)).isZero();
                Files.delete(file);

                assertThat(io.write(0, BLOCK, true)).isEqualTo(Errno.EIO);
                assertThat(io.flush()).isEqualTo(Errno.EIO);
                assertThat(io.read(0, 4096)).isEqualTo(BLOCK);
                assertThat(backend.flushFailure().orElseThrow()).contains("deleted", "reload");
                assertThat(backend.isReplaced()).isTrue();
            }
        }
    }

    @Test
    void anInspectionFindsThatAnotherFileWasMovedOverIt() throws IOException {
        Path file = disk.resolve("image");
        try (FileBackend backend = open(file.getParent(), Engine.AUTO)) {
            backend.inspect();
            assertThat(backend.flushFailure()).isEmpty();
            Files.move(Files.write(disk.resolve("other"), new byte[SIZE]), file, ATOMIC_MOVE);

            backend.inspect();

            assertThat(backend.flushFailure()).isPresent();
            assertThat(backend.isReplaced()).isTrue();
            assertThatIOException().isThrownBy(backend::flush).withMessageContaining("deleted");
        }
    }

    @Test
    void aRenamedFileStillFlushesAndIsReplacedOnceItsPathLeadsToAnother() throws IOException {
        Path file = disk.resolve("image");
        try (FileBackend backend = open(file.getParent(), Engine.AUTO)) {
            assertThat(backend.isReplaced()).isFalse();
            Files.move(file, disk.resolve("renamed"));
            backend.flush();
            assertThat(backend.isReplaced()).isFalse();

            Files.write(file, new byte[SIZE]);
            assertThat(backend.isReplaced()).isTrue();
            backend.flush();
        }
    }

    @Test
    void aReadOnlyFileThatIsDeletedIsReplacedButHasLostNothing() throws IOException {
        Path file = Files.write(disk.resolve("image"), BLOCK);
        try (FileBackend backend =
                (FileBackend) Backends.file(file).readOnly(true).open()) {
            Files.delete(file);
            backend.inspect();
            backend.flush();
            assertThat(backend.isReplaced()).isTrue();
        }
    }

    @Test
    void theNamesThatNfsAndFuseGiveADeletedOpenFileAreKnown() {
        assertThat(List.of(".nfs00000000004a01f30000001c", ".fuse_hidden0000002a00000001"))
                .allMatch(DeletionDetector::marksDeletion);
        assertThat(List.of("vol.img", ".nfs", ".nfsvolume.img")).noneMatch(DeletionDetector::marksDeletion);
    }

    @ParameterizedTest
    @EnumSource
    void aWriteBeyondATruncationHidesNothing(Engine engine) throws IOException {
        for (Path file : files()) {
            for (long offsetBytes : new long[] {SIZE / 2, SIZE - 4096}) {
                try (FileBackend backend = open(file.getParent(), engine);
                        TestReactor io = new TestReactor(backend)) {
                    assertThat(io.write(8192, BLOCK, false)).isZero();
                    resize(file, 4096);
                    io.write(offsetBytes, BLOCK, false);

                    assertThat(Files.size(file)).as("what a restart would find").isLessThan(SIZE);
                    assertThat(io.run(Operation.READ, 8192, 4096)).isEqualTo(Errno.EIO);
                    assertThat(io.flush()).isEqualTo(Errno.EIO);
                    assertThat(backend.flushFailure().orElseThrow()).contains("shrank");
                }
                Files.delete(file);
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void aFileThatWasTruncatedAndWrittenAnewIsNotRead(Engine engine) throws IOException {
        for (Path file : files()) {
            try (FileBackend backend = open(file.getParent(), engine);
                    TestReactor io = new TestReactor(backend)) {
                Files.write(file, pattern(2, SIZE)); // As cp does.

                assertThat(io.run(Operation.READ, 0, 4096)).isEqualTo(Errno.EIO);
                assertThat(io.write(0, BLOCK, false)).isEqualTo(Errno.EIO);
                assertThat(io.flush()).isEqualTo(Errno.EIO);
            }
        }
    }

    @Test
    void aTruncationWithinTheLastPageIsNotHiddenByAWriteThere() throws IOException {
        Path file = disk.resolve("image");
        try (FileBackend backend = (FileBackend)
                        Backends.file(file).createWithSize(SIZE).blockSize(512).open();
                TestReactor io = new TestReactor(backend)) {
            resize(file, SIZE - 1024);
            assertThat(io.write(SIZE - 512, pattern(1, 512), false)).isEqualTo(Errno.EIO);
            assertThat(io.flush()).isEqualTo(Errno.EIO);
        }
    }

    @ParameterizedTest
    @EnumSource
    void discardsAndGrowthAreNoTruncationButOneOfTheNewPartIs(Engine engine) throws IOException {
        for (Path file : files()) {
            try (FileBackend backend = open(file.getParent(), engine);
                    TestReactor io = new TestReactor(backend)) {
                assertThat(io.write(SIZE - 4096, BLOCK, true)).isZero();
                backend.discard(0, SIZE);
                backend.writeZeroes(0, SIZE);
                resize(file, 2 * SIZE);
                backend.flush();
                backend.grow(3 * SIZE);
                backend.write(2 * SIZE, MemorySegment.ofArray(BLOCK));
                assertThat(io.read(SIZE - 4096, 4096)).containsOnly(0);
                backend.flush();

                resize(file, 2 * SIZE);
                resize(file, 3 * SIZE);
                assertThat(io.flush()).isEqualTo(Errno.EIO);
            }
        }
    }

    private List<Path> files() {
        return directories().stream()
                .map(directory -> directory.resolve("image"))
                .toList();
    }
}
