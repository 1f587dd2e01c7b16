package io.nvmf4j.backends.file;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class GrowthTest extends WithFiles {
    @Test
    void aFileGrowsAndNeverShrinks() throws IOException {
        Path file = disk.resolve("disk");
        try (Backend backend = Backends.file(file).createWithSize(8192).open()) {
            backend.grow(16384);
            backend.write(12288, MemorySegment.ofArray(new byte[4096]).fill((byte) 7));
            assertThat(Files.readAllBytes(file)).hasSize(16384).endsWith(7);
            assertThatIOException().isThrownBy(() -> backend.grow(8192)).withMessageContaining("from 16384 to 8192");

            resize(file, 32768 + 100);
            assertThat(backend.measureBytes()).isEqualTo(32768);
            assertThat(backend.sizeBytes()).isEqualTo(16384);
            backend.grow(32768);
            assertThat(backend.sizeBytes()).isEqualTo(32768);
            assertThat(file).hasSize(32768 + 100);

            resize(file, 4096);
            assertThatIOException().isThrownBy(() -> backend.grow(65536)).withMessageContaining("from 32768 to 4096");
            assertThat(file).hasSize(4096);
        }
    }

    @Test
    void aReadOnlyFileIsNotExtended() throws IOException {
        Path file = Files.write(disk.resolve("disk"), new byte[4096]);
        try (Backend backend = Backends.file(file).readOnly(true).open()) {
            assertThatIOException().isThrownBy(() -> backend.grow(8192)).withMessageContaining("Enlarge it first");
        }
    }
}
