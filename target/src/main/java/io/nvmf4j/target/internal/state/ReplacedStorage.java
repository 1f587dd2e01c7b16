package io.nvmf4j.target.internal.state;

import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Records the storage that was deleted or replaced while it was served. Its successor is another disk even if the same
 * identifiers are configured for it; derived identifiers change anyway. Each record is an empty file in the state
 * directory, if there is one. Thread-safe; its methods may block.
 */
public final class ReplacedStorage {
    private static final System.Logger LOG = System.getLogger(ReplacedStorage.class.getPackageName());

    private final @Nullable Path stateDirectory;
    private final Set<UUID> inThisRun = ConcurrentHashMap.newKeySet();

    public ReplacedStorage(@Nullable Path stateDirectory) {
        this.stateDirectory = stateDirectory;
    }

    /** Looks at a namespace's storage, and records it if it is replaced. */
    public void check(NamespaceSpec spec) {
        UUID storage = spec.storage();
        if (!spec.hasDerivedIds()
                && !inThisRun.contains(storage)
                && spec.backend() instanceof RestartIdentity backend
                && backend.isReplaced()
                && inThisRun.add(storage)
                && stateDirectory != null) {
            try {
                StateFiles.replace(fileOf(storage, stateDirectory), "");
            } catch (IOException e) {
                LOG.log(
                        Level.ERROR,
                        "cannot record that " + spec.backend() + " was replaced (" + e
                                + "): give its namespace another UUID before a restart");
            }
        }
    }

    public boolean contains(UUID storage) {
        return inThisRun.contains(storage) || stateDirectory != null && Files.exists(fileOf(storage, stateDirectory));
    }

    /** Removes the record of storage that could be opened again, such as a device that was plugged back in. */
    public void remove(UUID storage) throws IOException {
        inThisRun.remove(storage);
        if (stateDirectory != null && contains(storage)) {
            Files.deleteIfExists(fileOf(storage, stateDirectory));
        }
    }

    private static Path fileOf(UUID storage, Path directory) {
        return directory.resolve(storage + ".replaced");
    }
}
