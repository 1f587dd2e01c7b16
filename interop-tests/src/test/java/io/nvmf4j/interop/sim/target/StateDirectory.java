package io.nvmf4j.interop.sim.target;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The target's state directory. It is a real one, under /dev/shm if that exists. */
public final class StateDirectory implements AutoCloseable {
    private static final Path SHARED_MEMORY = Path.of("/dev/shm");

    final Path path;

    public StateDirectory() throws IOException {
        this.path = Files.isWritable(SHARED_MEMORY)
                ? Files.createTempDirectory(SHARED_MEMORY, "nvmf4j-sim")
                : Files.createTempDirectory("nvmf4j-sim");
    }

    /** Returns an action that restores what the directory holds now. */
    Runnable save() {
        Map<Path, byte[]> saved = new LinkedHashMap<>();
        unchecked(() -> {
            for (Path entry : entries()) {
                saved.put(entry, Files.isDirectory(entry) ? null : Files.readAllBytes(entry));
            }
        });
        return () -> unchecked(() -> {
            clear();
            for (var entry : saved.entrySet()) {
                if (entry.getValue() == null) {
                    Files.createDirectory(entry.getKey());
                } else {
                    Files.write(entry.getKey(), entry.getValue());
                }
            }
        });
    }

    public void clear() {
        unchecked(() -> {
            for (Path entry : entries().reversed()) {
                Files.delete(entry);
            }
        });
    }

    @Override
    public void close() throws IOException {
        clear();
        Files.delete(path);
    }

    /** Each directory comes before what it holds. */
    private List<Path> entries() throws IOException {
        try (Stream<Path> tree = Files.walk(path)) {
            return tree.skip(1).sorted().toList();
        }
    }

    private interface FileAction {
        void run() throws IOException;
    }

    private static void unchecked(FileAction action) {
        try {
            action.run();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
