package io.nvmf4j.backends.file;

import static io.nvmf4j.backends.TestReactor.pattern;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.TestReactor;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.os.Errno;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

final class FileFaultsTest extends WithFiles {
    @ParameterizedTest
    @EnumSource
    void afterAFailedSyncNothingClaimsToBeDurable(Engine engine) throws Throwable {
        try (Backend backend = open(disk, engine);
                TestReactor one = new TestReactor(backend);
                TestReactor other = new TestReactor(backend)) {
            assertThat(one.write(0, BLOCK, true)).isZero();
            SyscallFault.FDATASYNC.failWith(
                    Errno.EIO, () -> assertThatIOException().isThrownBy(backend::flush));
            for (TestReactor io : new TestReactor[] {one, other}) {
                assertThat(io.flush()).isEqualTo(Errno.EIO);
                assertThat(io.write(0, BLOCK, true)).isEqualTo(Errno.EIO);
                TestReactor.Request zeroes = io.request(Operation.WRITE_ZEROES, 4096, 4096, 0);
                zeroes.durable = true;
                assertThat(io.run(zeroes)).isEqualTo(Errno.EIO);
                assertThat(io.read(0, 4096)).isEqualTo(BLOCK);
            }
            assertThatIOException().isThrownBy(backend::flush);
            assertThat(logs.lines)
                    .filteredOn(line -> line.contains("a sync failed"))
                    .hasSize(1);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aDurableWriteFailsWithItsSyncAndSoDoLaterFlushes(Engine engine) throws Throwable {
        try (Backend backend = open(disk, engine)) {
            SyscallFault.FDATASYNC.failWith(Errno.EIO, () -> {
                try (TestReactor io = new TestReactor(backend)) {
                    assertThat(io.write(0, BLOCK, false)).isZero();
                    assertThat(io.write(0, BLOCK, true)).isEqualTo(Errno.EIO);
                }
            });
            assertThatIOException().isThrownBy(backend::flush);
        }
    }

    @Test
    void aDurableWriteThatFailsItselfFailsLaterFlushes() throws Throwable {
        try (Backend backend = open(disk, Engine.FILE)) {
            failDurableWrite(backend, Errno.EIO);
            assertThat(((FileBackend) backend).mayHaveLostWrites()).isTrue();
            assertThatIOException().isThrownBy(backend::flush);
        }
    }

    @Test
    void aFullDiskGivesEnospcAndLosesNothing() throws Throwable {
        try (Backend backend = open(disk, Engine.FILE)) {
            failDurableWrite(backend, Errno.ENOSPC);
            assertThat(((FileBackend) backend).mayHaveLostWrites()).isFalse();
            backend.write(0, MemorySegment.ofArray(BLOCK));
            backend.flush();
            assertThat(Files.readAllBytes(disk.resolve("image"))).startsWith(BLOCK);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aFileThatShrankGivesErrors(Engine engine) throws IOException {
        for (Path directory : directories()) {
            try (Backend backend = open(directory, engine);
                    TestReactor io = new TestReactor(backend)) {
                assertThat(io.write(0, BLOCK, false)).isZero();
                resize(directory.resolve("image"), 5000);
                assertThat(io.flush()).isEqualTo(Errno.EIO);
                assertThat(io.read(0, 4096)).isEqualTo(BLOCK);
                assertThat(io.run(Operation.READ, 0, 16384)).isEqualTo(Errno.EIO);
                assertThat(io.run(Operation.READ, 16384, 4096)).isEqualTo(Errno.EIO);
                assertThatIOException().isThrownBy(() -> backend.read(4096, MemorySegment.ofArray(new byte[4096])));
            }
        }
        assertThat(logs.lines).anyMatch(line -> line.contains("shrank"));
    }

    @Test
    void aShortTransferIsContinuedFromWhereItStopped() throws IOException {
        try (FileBackend backend = open(disk, Engine.FILE);
                TestReactor io = new TestReactor(backend)) {
            byte[] bytes = pattern(2, 16384);
            TestReactor.Request request = io.request(Operation.WRITE, 4096, bytes.length, 0);
            request.data.slice().copyFrom(MemorySegment.ofArray(bytes));
            Ring halting = new ScriptedRing();
            FileBackendChannel channel = new FileBackendChannel(backend, io.reactor, io.pool, halting);
            channel.submit(request);
            halting.complete(0, 5000);
            assertThat(io.await(request)).isZero();
            Arrays.fill(bytes, 0, 4096, (byte) 0); // The scripted ring only claimed to write these.
            assertThat(io.read(4096, bytes.length)).isEqualTo(bytes);
        }
    }

    @Test
    void aRequestThatTheRingThrowsOnGoesToAWorker() throws IOException {
        try (FileBackend backend = open(disk, Engine.FILE);
                TestReactor io = new TestReactor(backend)) {
            FileBackendChannel channel = new FileBackendChannel(backend, io.reactor, io.pool, new ScriptedRing() {
                @Override
                void prepare(int slot, FileBackendChannel owner, BackendRequest request) {
                    throw new OutOfMemoryError("on purpose");
                }
            });
            TestReactor.Request request = io.request(Operation.READ, 0, 4096, 0);
            channel.submit(request);
            assertThat(io.await(request)).isZero();
            assertThat(channel.slotsHeld).isZero();
        }
    }

    @ParameterizedTest
    @EnumSource
    void completionsThatThrowStrandNoOtherRequest(Engine engine) throws IOException {
        try (Backend backend = open(tmpfs, engine);
                TestReactor io = new TestReactor(backend)) {
            List<TestReactor.Request> requests = new ArrayList<>();
            for (int i = 0; i < 8; i++) {
                TestReactor.Request request = new TestReactor.Request() {
                    @Override
                    public void onComplete(int errno) {
                        super.onComplete(errno);
                        throw new IllegalStateException("on purpose");
                    }
                };
                request.operation = Operation.READ;
                request.lengthBytes = 4096;
                request.data.set(io.pool, i * 4096L, 4096);
                requests.add(request);
                io.channel.submit(request);
            }
            assertThat(requests).allMatch(request -> io.await(request) == 0 && request.completions == 1);
        }
    }

    @Test
    void hungStorageLeavesRoomInTheRing() throws IOException {
        try (FileBackend backend = open(disk, Engine.FILE);
                TestReactor io = new TestReactor(backend)) {
            Ring hung = new ScriptedRing();
            for (int i = 0; i < 4; i++) {
                FileBackendChannel channel = new FileBackendChannel(backend, io.reactor, io.pool, hung);
                for (int j = 0; j < 2 * Ring.SLOTS; j++) {
                    channel.submit(io.request(Operation.READ, 0, 4096, 0));
                }
                assertThat(channel.slotsHeld).isEqualTo(Ring.SLOTS / 2 >> i);
            }
        }
    }

    @Test
    void zeroingAndDiscardWorkWithoutFallocate() throws Throwable {
        SyscallFault.FALLOCATE.failWith(Errno.EOPNOTSUPP, () -> {
            try (Backend backend = open(disk, Engine.AUTO);
                    TestReactor io = new TestReactor(backend)) {
                byte[] bytes = pattern(3, 3 << 20);
                backend.grow(4 << 20);
                assertThat(io.write(0, bytes, false)).isZero();
                assertThat(io.run(Operation.DISCARD, 0, 4096)).isZero();
                assertThat(io.run(Operation.WRITE_ZEROES, 4096, bytes.length - 8192))
                        .isZero();
                Arrays.fill(bytes, 4096, bytes.length - 4096, (byte) 0);
                assertThat(Arrays.mismatch(io.read(0, bytes.length), bytes)).isEqualTo(-1);
            }
        });
    }

    @Test
    void theDefaultSkipsBlockedEnginesAndANamedOneFails() throws Throwable {
        SyscallFault.IO_URING_SETUP.failWith(Errno.EPERM, () -> {
            assertServesWith("engine libaio");
            assertThat(logs.lines).singleElement().asString().contains("not using io_uring", "seccomp");
            assertThatIOException()
                    .isThrownBy(() -> open(disk, Engine.IO_URING))
                    .withMessageContaining("blocked");
            SyscallFault.IO_SETUP.failWith(Errno.ENOSYS, () -> {
                assertServesWith("engine file, direct I/O");
                assertThat(logs.lines.getLast()).contains("not using libaio");
                assertThatIOException()
                        .isThrownBy(() -> open(disk, Engine.LIBAIO))
                        .withMessageContaining("blocked");
            });
        });
    }

    @Test
    void ioGoesOnWhenOnlyPartOfAnEngineIsBlocked() throws Throwable {
        SyscallFault.IO_URING_REGISTER.failWith(Errno.EPERM, () -> assertServesWith("engine io_uring"));
        SyscallFault.IO_URING_ENTER.failWith(Errno.EPERM, () -> assertServesWith("engine io_uring"));
        assertThat(logs.lines).singleElement().asString().contains("worker threads take over");
        SyscallFault.IO_URING_SETUP.failWith(
                Errno.EPERM,
                () -> SyscallFault.IO_SUBMIT.failWith(Errno.EAGAIN, () -> assertServesWith("engine libaio")));
    }

    @Test
    void aReactorThatGetsNoRingUsesThreadsUnlessTheEngineWasNamed() throws Throwable {
        try (Backend named = open(tmpfs, Engine.IO_URING);
                Backend chosen = open(disk, Engine.AUTO)) {
            SyscallFault.IO_URING_SETUP.failWith(Errno.ENOMEM, () -> {
                try (TestReactor io = new TestReactor(chosen)) {
                    assertThat(io.write(0, BLOCK, true)).isZero();
                    assertThatIOException().isThrownBy(() -> io.open(named)).withMessageContaining("ulimit -l");
                }
            });
        }
    }

    private static void failDurableWrite(Backend backend, int errno) throws Throwable {
        SyscallFault.PWRITE.failWith(errno, () -> {
            try (TestReactor io = new TestReactor(backend)) {
                assertThat(io.write(0, BLOCK, true)).isEqualTo(errno);
            }
        });
    }

    private void assertServesWith(String description) throws IOException {
        try (Backend backend = open(disk, Engine.AUTO);
                TestReactor io = new TestReactor(backend)) {
            assertThat(backend.toString()).contains(description);
            assertThat(io.write(0, BLOCK, true)).isZero();
            assertThat(io.read(0, 4096)).isEqualTo(BLOCK);
        }
        Files.delete(disk.resolve("image"));
    }

    /** Completes nothing by itself. */
    private static class ScriptedRing extends Ring {
        ScriptedRing() {
            super(Engine.IO_URING);
        }

        @Override
        void prepare(int slot, FileBackendChannel channel, BackendRequest request) {}

        @Override
        int submit(int[] slots, int count) {
            return count;
        }

        @Override
        boolean reapOne() {
            return false;
        }

        @Override
        int readinessFd() {
            return -1;
        }

        @Override
        void destroy() {}
    }
}
