package io.nvmf4j.target.internal.state;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.target.testing.OnBench;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StateFilesTest extends OnBench {
    @TempDir
    private Path state;

    @Test
    void aStartRemovesOnlyTheDraftsThatACrashLeft() throws IOException {
        Path abandoned = old("a.reservations." + UUID.randomUUID() + ".new");
        Path stored = old("a.reservations");
        Path foreign = old("notes.new");
        Path ofAnotherTarget = Files.createFile(state.resolve("b.namespaces." + UUID.randomUUID() + ".new"));
        bench.stateDirectory = state;

        bench.serve(disk);

        assertThat(abandoned).doesNotExist();
        assertThat(List.of(stored, foreign, ofAnotherTarget)).allMatch(Files::exists);
    }

    private Path old(String name) throws IOException {
        Instant written = Instant.now().minus(StateFiles.ABANDONED_AFTER.multipliedBy(2));
        return Files.setLastModifiedTime(Files.createFile(state.resolve(name)), FileTime.from(written));
    }
}
