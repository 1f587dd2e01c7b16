package io.nvmf4j.daemon.storage;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.FileBuilder;
import io.nvmf4j.backends.file.FileOptions;
import io.nvmf4j.backends.memory.MemoryBackend;
import io.nvmf4j.backends.memory.NullBackend;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.config.StorageConfig;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.target.internal.state.CacheEpoch;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.ConnectException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Opens the backend of a namespace. Thread-safe; any method may hang. Tests override it to supply their own storage. */
public class StorageOpener {
    private final Optional<Path> stateDirectory;
    private final ServedPaths servedPaths;

    public StorageOpener(Optional<Path> stateDirectory) {
        this.stateDirectory = stateDirectory;
        this.servedPaths = new ServedPaths(stateDirectory);
    }

    /** Returns as soon as the storage answers a read. Opening takes longer, since it may wait for a lock or a sync. */
    public void probe(NamespaceConfig namespace) {
        StoragePaths.probe(namespace);
    }

    /**
     * Finds what it can without creating or locking anything, and throws if {@link #open} would plainly fail.
     *
     * @return the size of the storage, or {@link Long#MAX_VALUE} for a Ceph image, whose size only opening it shows
     */
    long inspect(NamespaceConfig namespace) throws IOException {
        StorageConfig storage = namespace.storage();
        if (!storage.isPath()) {
            return storage.isImage() ? Long.MAX_VALUE : storage.memoryBytes();
        }
        if (!namespace.fromCommandLine()) {
            servedPaths.requireNotLost(namespace);
        }
        return StoragePaths.measure(namespace);
    }

    /** Opens the backend, or throws {@link StorageNotReadyException} if the storage may appear later. */
    public Backend open(NamespaceConfig namespace) throws IOException {
        if (namespace.fromCommandLine()) {
            return openBackend(namespace);
        }
        if (namespace.storage().isPath()) {
            servedPaths.requireNotLost(namespace);
            StoragePaths.requireUsable(namespace);
        }
        Backend backend;
        try {
            backend = openBackend(namespace);
        } catch (ConnectException | FileNotFoundException e) {
            throw new StorageNotReadyException(Failures.describe(e));
        }
        // Extending a file hides that it was truncated, so the truncation must be recorded first.
        if (backend.sizeBytes() < namespace.minSizeBytes()) {
            try {
                CacheEpoch.resume(backend, stateDirectory.orElse(null));
            } catch (IOException | RuntimeException e) {
                backend.close();
                throw e;
            }
        }
        return backend;
    }

    /** Records that hosts can use the storage, so that a blank file never takes its place. */
    public void recordServed(NamespaceConfig namespace) {
        try {
            servedPaths.add(namespace);
        } catch (IOException e) {
            System.getLogger(StorageOpener.class.getName())
                    .log(Level.ERROR, "cannot record that " + namespace.name() + " is served: " + Failures.describe(e));
        }
    }

    private static Backend openBackend(NamespaceConfig namespace) throws IOException {
        StorageConfig storage = namespace.storage();
        if (storage.isImage()) {
            return storage.image().open();
        } else if (storage.isPath()) {
            return openFile(namespace);
        }
        return storage.backend().startsWith("mem:")
                ? new MemoryBackend(storage.memoryBytes(), storage.blockSizeOrDefault(), storage.readOnly())
                : new NullBackend(storage.memoryBytes(), storage.blockSizeOrDefault(), storage.readOnly());
    }

    private static Backend openFile(NamespaceConfig namespace) throws IOException {
        StorageConfig storage = namespace.storage();
        Path path = namespace.path();
        boolean missing = Files.notExists(path);
        FileBuilder file =
                Backends.file(path).readOnly(storage.readOnly()).engine(FileOptions.parseEngine(storage.engine()));
        // Given a size, the builder also refuses existing storage of another size.
        if (namespace.create() && (missing || namespace.fromCommandLine())) {
            file.createWithSize(namespace.sizeBytes().orElseThrow());
        }
        if (storage.blockSize() > 0) {
            file.blockSize(storage.blockSize());
        } else if (storage.blockSize() == StorageConfig.FILESYSTEM_BLOCKS && (missing || Files.isRegularFile(path))) {
            long bytes = Files.getFileStore(missing ? path.resolveSibling(".") : path)
                    .getBlockSize();
            file.blockSize(Math.clamp(Long.highestOneBit(bytes), 512, 4096));
        }
        return file.open();
    }
}
