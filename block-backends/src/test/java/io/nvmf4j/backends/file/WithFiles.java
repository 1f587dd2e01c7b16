package io.nvmf4j.backends.file;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.Logs;
import io.nvmf4j.backends.Scratch;
import io.nvmf4j.backends.TestReactor;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.io.TempDir;

/** The set-up of the file backend's tests: a directory on a disk, one on tmpfs, and the log. */
abstract class WithFiles {
    static final int SIZE = 1 << 20;
    static final byte[] BLOCK = TestReactor.pattern(1, 4096);

    @TempDir(factory = Scratch.OnDisk.class)
    Path disk;

    @TempDir(factory = Scratch.InMemory.class)
    Path tmpfs;

    @AutoClose
    final Logs logs = new Logs();

    List<Path> directories() {
        return List.of(disk, tmpfs);
    }

    /** Opens the file "image" in the directory, creating it if it is missing. */
    static FileBackend open(Path directory, Engine engine) throws IOException {
        return (FileBackend) Backends.file(directory.resolve("image"))
                .createWithSize(SIZE)
                .engine(engine)
                .open();
    }

    static void resize(Path file, long sizeBytes) throws IOException {
        try (RandomAccessFile content = new RandomAccessFile(file.toFile(), "rw")) {
            content.setLength(sizeBytes);
        }
    }
}
