package io.nvmf4j.target.internal.state;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.target.testing.Disk;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class CacheEpochTest {
    @Test
    void anEpochInTheFirstFormatGoesOn(@TempDir Path state) throws IOException {
        try (DirectoryStream<Path> sample = Files.newDirectoryStream(Path.of("../api/stored/1/state"))) {
            for (Path file : sample) {
                Files.copy(file, state.resolve(file.getFileName()));
            }
        }
        Disk disk = new Disk("sample");
        disk.caches = "sample caches";
        assertThat(CacheEpoch.load(disk, state, new SplittableRandom(1)).value())
                .hasToString("5b1f0c3e-8d42-4a6b-a7c9-2e4d6f8a0b13");
    }
}
