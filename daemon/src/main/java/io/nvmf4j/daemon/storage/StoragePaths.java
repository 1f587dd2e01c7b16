package io.nvmf4j.daemon.storage;

import io.nvmf4j.backends.file.DiskImages;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.config.StorageConfig;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.Optional;

/** Looks at the file or device of a namespace without locking or changing it. Any of these may hang. */
public final class StoragePaths {
    private static final int FILE_TYPE = 0xF000;
    private static final int BLOCK_DEVICE = 0x6000;
    private static final int REGULAR_FILE = 0x8000;

    private StoragePaths() {}

    /** Returns once the storage has answered a read, with data or with an error. */
    static void probe(NamespaceConfig namespace) {
        try {
            if (isReadableStorage(namespace)) {
                try (FileChannel channel = FileChannel.open(namespace.path())) {
                    channel.read(ByteBuffer.allocate(1));
                }
            }
        } catch (IOException _) {
            // Opening it will say what is wrong.
        }
    }

    /** Identifies the file or device node at the path. It is empty if there is none. */
    static Optional<Object> inode(NamespaceConfig namespace) {
        try {
            return namespace.storage().isPath()
                    ? Optional.ofNullable(Files.readAttributes(namespace.path(), BasicFileAttributes.class)
                            .fileKey())
                    : Optional.empty();
        } catch (IOException _) {
            return Optional.empty();
        }
    }

    /**
     * Throws {@link StorageNotReadyException} if the storage is missing or empty, as a loop device is before it is attached.
     * Throws another exception for a disk image that is not raw, or storage that cannot have the namespace's size.
     */
    public static void requireUsable(NamespaceConfig namespace) throws IOException {
        Path path = namespace.path();
        String name = Text.quote(path.toString());
        if (Files.notExists(path)) {
            if (!namespace.create()) {
                throw new StorageNotReadyException(name + " does not exist yet"
                        + (namespace.sizeBytes().isPresent() ? " (create = true would make it)" : ""));
            }
            if (Files.notExists(path.resolveSibling("."))) {
                throw new StorageNotReadyException("the directory of " + name + " does not exist yet");
            }
        } else if (isReadableStorage(namespace)) {
            DiskImages.requireRaw(path);
            try (FileChannel channel = FileChannel.open(path)) {
                if (channel.size() == 0) {
                    String remedy = "attach or restore its data, or give a file its size with 'truncate -s'";
                    throw new StorageNotReadyException(name + " is still empty: " + remedy);
                }
            }
        }
        requireRoom(namespace);
    }

    /** The size that the storage has or is created with. Throws if it is plain that opening it would fail. */
    static long measure(NamespaceConfig namespace) throws IOException {
        requireUsable(namespace);
        Path path = namespace.path();
        if (Files.notExists(path)) {
            return namespace.sizeBytes().orElseThrow();
        }
        String name = Text.quote(path.toString());
        if (!Files.isReadable(path) || !(namespace.storage().readOnly() || Files.isWritable(path))) {
            throw new IOException("this user may not " + (Files.isReadable(path) ? "write to " : "read ") + name);
        }
        if (!isReadableStorage(namespace)) {
            throw new IOException(name + " is a directory or special file, not a regular file or a block device");
        }
        try (FileChannel channel = FileChannel.open(path)) {
            long bytes = channel.size();
            long askedBytes = namespace.sizeBytes().orElse(bytes);
            if (namespace.fromCommandLine() && bytes != askedBytes) {
                throw new IOException(name + " has " + bytes + " bytes, not the " + askedBytes + " of --size");
            }
            // The block size of a device or filesystem is known only once the storage is open, and is at least 512.
            boolean sizeIsKnown = namespace.storage().blockSize() > 0
                    || (namespace.storage().blockSize() == StorageConfig.DEFAULT_BLOCKS && Files.isRegularFile(path));
            if (bytes < (sizeIsKnown ? namespace.storage().blockSizeOrDefault() : 512)) {
                throw new IOException(name + " has " + bytes + " bytes, which is less than one block");
            }
            return bytes;
        }
    }

    /** Throws if the storage is smaller than the namespace's size, and cannot be extended to it. */
    static void requireRoom(NamespaceConfig namespace) throws IOException {
        long wantedBytes = namespace.minSizeBytes();
        if (wantedBytes == 0 || !isReadableStorage(namespace)) {
            return;
        }
        Path path = namespace.path();
        try (FileChannel channel = FileChannel.open(path)) {
            long foundBytes = channel.size();
            if (foundBytes >= wantedBytes) {
                return;
            }
            String shortfall = Text.quote(path.toString()) + " has " + foundBytes + " bytes, not " + wantedBytes;
            if (namespace.storage().readOnly() || !Files.isRegularFile(path)) {
                throw new IOException(
                        shortfall + ", and is " + (namespace.storage().readOnly() ? "read-only" : "a device")
                                + ": enlarge it first, or lower size");
            }
            try {
                channel.position(wantedBytes); // Linux refuses to seek past the largest file of a filesystem.
            } catch (IOException e) {
                throw new IOException(shortfall + ", and its filesystem has no files that large: lower size", e);
            }
        }
    }

    /** True only for a regular file or a block device. Opening a named pipe would wait for a writer. */
    private static boolean isReadableStorage(NamespaceConfig namespace) throws IOException {
        if (!namespace.storage().isPath() || !Files.isReadable(namespace.path())) {
            return false;
        }
        int type = (Integer) Files.getAttribute(namespace.path(), "unix:mode") & FILE_TYPE;
        return type == BLOCK_DEVICE || type == REGULAR_FILE;
    }
}
