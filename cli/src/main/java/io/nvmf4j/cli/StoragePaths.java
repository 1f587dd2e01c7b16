package io.nvmf4j.cli;

import io.nvmf4j.backends.file.DiskImages;
import io.nvmf4j.cli.config.Config.Volume;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;

/** Looks at the file or device of a volume without locking or changing it. Any of these may hang. */
final class StoragePaths {
    private static final int FILE_TYPE = 0xF000;
    private static final int BLOCK_DEVICE = 0x6000;
    private static final int REGULAR_FILE = 0x8000;

    private StoragePaths() {}

    /** Returns once the storage has answered a read, with data or with an error. */
    static void knock(Volume volume) {
        try {
            if (isReadableStorage(volume)) {
                try (FileChannel channel = FileChannel.open(pathOf(volume))) {
                    channel.read(ByteBuffer.allocate(1));
                }
            }
        } catch (IOException _) {
            // Opening it will say what is wrong.
        }
    }

    /** Throws {@link Disk.Late} for what is missing, and for a loop device or a drive with nothing in it. A disk image is refused. */
    static void requirePresent(Volume volume) throws IOException {
        Path path = pathOf(volume);
        String name = Text.quote(path.toString());
        if (Files.notExists(path)) {
            if (!volume.create()) {
                throw new Disk.Late(name + " does not exist yet"
                        + (volume.sizeBytes().isPresent() ? " (create = true would make it)" : ""));
            }
            if (Files.notExists(path.resolveSibling("."))) {
                throw new Disk.Late("the directory of " + name + " does not exist yet");
            }
        } else if (isReadableStorage(volume)) {
            DiskImages.requireRaw(path);
            try (FileChannel channel = FileChannel.open(path)) {
                if (channel.size() == 0) {
                    throw new Disk.Late(
                            name
                                    + " is still empty: attach or restore its data, or give a file its size with 'truncate -s'");
                }
            }
        }
    }

    /** Throws if the storage is smaller than the volume's size, and is sure to stay so. */
    static void requireRoom(Volume volume) throws IOException {
        long wantedBytes = volume.sizeBytes().orElse(0L);
        if (wantedBytes == 0 || !isReadableStorage(volume)) {
            return;
        }
        Path path = pathOf(volume);
        try (FileChannel channel = FileChannel.open(path)) {
            long foundBytes = channel.size();
            if (foundBytes >= wantedBytes) {
                return;
            }
            String shortfall = Text.quote(path.toString()) + " has " + foundBytes + " bytes, not " + wantedBytes;
            if (volume.storage().readOnly() || !Files.isRegularFile(path)) {
                throw new IOException(
                        shortfall + ", and is " + (volume.storage().readOnly() ? "read-only" : "a device")
                                + ": enlarge it first, or lower size");
            }
            try {
                channel.position(wantedBytes); // Linux refuses to seek past the largest file of a filesystem.
            } catch (IOException e) {
                throw new IOException(shortfall + ", and its filesystem has no files that large: lower size", e);
            }
        }
    }

    /** Opening a pipe would wait for a writer. */
    private static boolean isReadableStorage(Volume volume) throws IOException {
        if (!volume.storage().isPath() || !Files.isReadable(pathOf(volume))) {
            return false;
        }
        int type = (Integer) Files.getAttribute(pathOf(volume), "unix:mode") & FILE_TYPE;
        return type == BLOCK_DEVICE || type == REGULAR_FILE;
    }

    private static Path pathOf(Volume volume) {
        return Path.of(volume.storage().backend());
    }
}
