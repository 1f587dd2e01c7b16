package io.nvmf4j.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backends;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReadOnlyBackendTest {
    @Test
    void itEndsWithTheProcessIfItsStorageDoes(@TempDir Path directory) throws IOException {
        try (ReadOnlyBackend memory = new ReadOnlyBackend(Backends.memory(4096));
                ReadOnlyBackend file = new ReadOnlyBackend(Backends.file(directory.resolve("image"))
                        .createWithSize(4096)
                        .open())) {
            assertThat(memory.endsWithProcess()).isTrue();
            assertThat(file.endsWithProcess()).isFalse();
        }
    }
}
