package io.nvmf4j.daemon.config;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.RbdBuilder;
import java.nio.file.Path;
import java.util.Optional;

/**
 * How a namespace's storage is opened.
 *
 * @param backend as {@code serve} takes it, and with an absolute path if it comes from a file
 * @param blockSize in bytes, or {@link #DEFAULT_BLOCKS} or {@link #FILESYSTEM_BLOCKS}
 */
public record StorageConfig(String backend, int blockSize, boolean readOnly, String engine, Ceph ceph) {
    public static final int DEFAULT_BLOCKS = 0;

    /** nvmet's rule: a block device's own block size, and for a file its filesystem's, up to 4096. */
    public static final int FILESYSTEM_BLOCKS = -1;

    /** How a Ceph cluster is reached. */
    public record Ceph(Optional<Path> conf, Optional<String> user, Optional<Path> keyring) {}

    public boolean isPath() {
        return !isInMemory() && !isImage();
    }

    public boolean isImage() {
        return backend.startsWith("rbd:");
    }

    /** Includes the Ceph configuration file, because two clusters may have images of the same name. */
    String name() {
        return backend + ceph.conf().map(file -> " in " + file).orElse("");
    }

    public boolean isInMemory() {
        return backend.startsWith("mem:") || backend.startsWith("null:");
    }

    /** The block size of storage that has none of its own. */
    public int blockSizeOrDefault() {
        return blockSize > 0 ? blockSize : 4096;
    }

    /** Describes the Ceph image, without opening it. */
    public RbdBuilder image() {
        RbdBuilder image = Backends.rbd(backend.substring("rbd:".length()));
        ceph.conf().ifPresent(image::configFile);
        ceph.user().ifPresent(image::user);
        ceph.keyring().ifPresent(image::keyring);
        return image.blockSize(blockSizeOrDefault()).readOnly(readOnly);
    }

    /** The SIZE of {@code mem:SIZE} or {@code null:SIZE}. */
    public long memoryBytes() {
        return Sizes.parse(backend.substring(backend.indexOf(':') + 1));
    }
}
