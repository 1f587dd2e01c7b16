package io.nvmf4j.backends;

import io.nvmf4j.backends.channel.BlockChecks;
import io.nvmf4j.backends.memory.MemoryBackend;
import io.nvmf4j.backends.memory.NullBackend;
import io.nvmf4j.core.os.Architecture;
import java.nio.file.Path;

/** The backends that come with nvmf4j. All are thread-safe, and whoever makes one closes it or hands it to a target. */
public final class Backends {
    private Backends() {}

    /** Begins to describe a regular file or a block device. Nothing is touched until {@link FileBuilder#open}. */
    public static FileBuilder file(Path path) {
        return new FileBuilder(path);
    }

    /**
     * Begins to describe a Ceph image, as {@code POOL/IMAGE} or {@code POOL/NAMESPACE/IMAGE}, with {@code @SNAPSHOT} for a
     * snapshot. Nothing is touched or loaded until {@link RbdBuilder#open}.
     *
     * @throws IllegalArgumentException if the name has another form
     */
    public static RbdBuilder rbd(String name) {
        return new RbdBuilder(name);
    }

    /** The same as {@link #memory(long, int)} with blocks of 4096 bytes. */
    public static Backend memory(long sizeBytes) {
        return memory(sizeBytes, BlockChecks.DEFAULT_BLOCK_SIZE);
    }

    /**
     * A disk in native memory, with a random identity. It takes memory as it is written, and a discard gives it back.
     *
     * @throws IllegalArgumentException if the size is not whole blocks, or is more than this process can map
     */
    public static Backend memory(long sizeBytes, int blockSize) {
        Architecture.requireKnown();
        return new MemoryBackend(sizeBytes, blockSize, false);
    }

    /** The same as {@link #nullDevice(long, int)} with blocks of 4096 bytes. */
    public static Backend nullDevice(long sizeBytes) {
        return nullDevice(sizeBytes, BlockChecks.DEFAULT_BLOCK_SIZE);
    }

    /**
     * A disk that drops what is written and reads as zeroes, with a random identity.
     *
     * @throws IllegalArgumentException if the size is not whole blocks
     */
    public static Backend nullDevice(long sizeBytes, int blockSize) {
        return new NullBackend(sizeBytes, blockSize, false);
    }
}
