package io.nvmf4j.target.internal.state;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * A set of names that outlives the target. Each name is an empty file in the state directory. Without a directory the set
 * lasts for this run. Thread-safe; its methods may block.
 */
public class MarkerFiles {
    private final @Nullable Path directory;
    private final String suffix;
    private final Set<UUID> addedInThisRun = ConcurrentHashMap.newKeySet();

    public MarkerFiles(@Nullable Path directory, String suffix) {
        this.directory = directory;
        this.suffix = suffix;
    }

    /** If the file cannot be written, the name is still in the set for this run. */
    public void add(UUID name) throws IOException {
        if (addedInThisRun.add(name) && directory != null && !Files.exists(directory.resolve(name + suffix))) {
            StateFiles.replace(directory.resolve(name + suffix), "");
        }
    }

    /** A file whose existence cannot be checked counts as present. Each kind of marker forbids something, so that is safe. */
    public boolean contains(UUID name) {
        return addedInThisRun.contains(name) || directory != null && !Files.notExists(directory.resolve(name + suffix));
    }

    public void remove(UUID name) throws IOException {
        addedInThisRun.remove(name);
        if (directory != null && Files.exists(directory.resolve(name + suffix))) {
            Files.deleteIfExists(directory.resolve(name + suffix));
        }
    }
}
