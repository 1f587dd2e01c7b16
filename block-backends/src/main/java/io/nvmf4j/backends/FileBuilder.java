package io.nvmf4j.backends;

import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.backends.file.FileBackend;
import io.nvmf4j.backends.file.FileOptions;
import io.nvmf4j.core.os.Architecture;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;

/** Describes a regular file or a block device, and opens it. One thread at a time may use it. */
public final class FileBuilder {
    /** How long to wait for the lock. It is enough for the kernel to finish the writes of a killed target. */
    private static final Duration LOCK_WAIT = Duration.ofSeconds(5);

    private final Path path;
    private long createBytes;
    private int blockSize;
    private boolean readOnly;
    private Engine engine = Engine.AUTO;

    FileBuilder(Path path) {
        this.path = Objects.requireNonNull(path, "path");
    }

    /**
     * Creates the file if it is missing. The new file is sparse, durable, and accessible only to its owner. Existing
     * storage is never changed, and {@link #open} fails if it has another size.
     */
    public FileBuilder createWithSize(long sizeBytes) {
        if (sizeBytes <= 0) {
            throw new IllegalArgumentException("the size must be positive, not " + sizeBytes);
        }
        this.createBytes = sizeBytes;
        return this;
    }

    /** 512, 1024, 2048 or 4096. The default is 4096 for a file, and a device's own for a device. */
    public FileBuilder blockSize(int blockSize) {
        BlockChecks.checkBlockSize(blockSize);
        this.blockSize = blockSize;
        return this;
    }

    /** Refuses writes, and shares the storage with other read-only backends. */
    public FileBuilder readOnly(boolean readOnly) {
        this.readOnly = readOnly;
        return this;
    }

    /** The default is {@link Engine#AUTO}. Any other engine is used, or {@link #open} fails. */
    public FileBuilder engine(Engine engine) {
        this.engine = Objects.requireNonNull(engine, "engine");
        return this;
    }

    /**
     * Opens the storage and locks it until the backend is closed, waiting up to five seconds for another holder.
     *
     * @throws IOException with one line that names the cause and the remedy
     * @throws IllegalArgumentException if the size to create is not whole blocks
     */
    public Backend open() throws IOException {
        Architecture.requireKnown();
        return FileBackend.open(new FileOptions(path, createBytes, blockSize, readOnly, engine, LOCK_WAIT));
    }
}
