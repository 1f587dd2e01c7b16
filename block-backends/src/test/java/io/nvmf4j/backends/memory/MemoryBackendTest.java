package io.nvmf4j.backends.memory;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.TestReactor;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.api.Test;

final class MemoryBackendTest {
    @Test
    void holdsOnlyThePagesThatWereWrittenAndNotDiscarded() throws IOException {
        try (MemoryBackend backend = new MemoryBackend(1L << 40, 4096, false)) {
            long offset = 1L << 39;
            assertThat(isPresent(backend.memory.address() + offset)).isFalse();
            backend.write(offset, MemorySegment.ofArray(TestReactor.pattern(1, 4096)));
            assertThat(isPresent(backend.memory.address() + offset)).isTrue();
            backend.discard(0, backend.sizeBytes());
            assertThat(isPresent(backend.memory.address() + offset)).isFalse();
        }
    }

    @Test
    void completesWithinTheTurnThatSubmitted() throws IOException {
        for (Backend backend : List.of(Backends.memory(4096), Backends.nullDevice(4096))) {
            try (backend;
                    TestReactor io = new TestReactor(backend)) {
                TestReactor.Request request = io.request(Operation.READ, 0, 4096, 0);
                io.reactor.execute(() -> io.channel.submit(request));
                io.reactor.turn();
                assertThat(request.errno).isZero();
            }
        }
    }

    @Test
    void failsAfterCloseWithoutACrash() throws IOException {
        Backend backend = Backends.memory(4096);
        try (TestReactor io = new TestReactor(backend)) {
            backend.close();
            backend.close();
            assertThat(io.run(Operation.READ, 0, 4096)).isEqualTo(Errno.ENODEV);
            assertThat(io.run(Operation.DISCARD, 0, 4096)).isEqualTo(Errno.ENODEV);
            assertThatIOException().isThrownBy(() -> backend.read(0, MemorySegment.ofArray(new byte[4096])));
        }
    }

    @Test
    void aReadOnlyOneRefusesWritesAndStillEndsWithTheProcess() throws IOException {
        for (InlineBackend backend : List.of(new MemoryBackend(4096, 4096, true), new NullBackend(4096, 4096, true))) {
            try (backend) {
                assertThat(backend.readOnly()).isTrue();
                assertThat(backend.endsWithProcess()).isTrue();
                assertThat(backend.toString()).endsWith(", read-only");
                assertThatIOException().isThrownBy(() -> backend.write(0, MemorySegment.ofArray(new byte[4096])));
                assertThatIOException().isThrownBy(() -> backend.discard(0, 4096));
            }
        }
    }

    @Test
    void refusesBadSizesAndRanges() throws IOException {
        assertThatIllegalArgumentException().isThrownBy(() -> Backends.memory(0));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Backends.memory(5000))
                .withMessageContaining("4096");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Backends.memory(1L << 62))
                .withMessageContaining("smaller");
        assertThatIllegalArgumentException().isThrownBy(() -> Backends.nullDevice(8192, 8192));
        try (Backend one = Backends.memory(8192);
                Backend other = Backends.memory(8192)) {
            assertThat(one.identity()).isNotEqualTo(other.identity());
            assertThatIllegalArgumentException().isThrownBy(() -> one.discard(4096, 8192));
            assertThatIllegalArgumentException().isThrownBy(() -> one.discard(512, 4096));
        }
    }

    /** Each page has eight bytes in the map, and the top bit of the last says that it is in memory. */
    private static boolean isPresent(long address) throws IOException {
        try (RandomAccessFile map = new RandomAccessFile("/proc/self/pagemap", "r")) {
            byte[] entry = new byte[8];
            map.seek(address / Libc.PAGE_BYTES * entry.length);
            map.readFully(entry);
            return entry[7] < 0;
        }
    }
}
