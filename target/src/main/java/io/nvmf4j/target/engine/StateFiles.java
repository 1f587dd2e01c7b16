package io.nvmf4j.target.engine;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Optional;
import java.util.UUID;

/** Reads and durably writes the small text files of the state directory. Every method blocks. */
public final class StateFiles {
    private StateFiles() {}

    /**
     * The text is synced under another name and then renamed, so a crash leaves the old text or the new. That name is random,
     * because two targets may share the directory.
     */
    public static void replace(Path file, String text) throws IOException {
        Path directory = file.toAbsolutePath().resolveSibling(".");
        Path next = file.resolveSibling(file.getFileName() + "." + UUID.randomUUID() + ".new");
        if (Files.notExists(file)) {
            createDirectory(directory);
        }
        try {
            Files.writeString(next, text, ISO_8859_1);
            try (FileChannel channel = FileChannel.open(next, WRITE)) {
                channel.force(true);
            }
            Files.move(next, file, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(next);
        }
        sync(directory);
    }

    /** Empty if there is no such file. */
    static Optional<String> read(Path file) throws IOException {
        try {
            return Optional.of(Files.readString(file, ISO_8859_1));
        } catch (NoSuchFileException e) {
            return Optional.empty();
        } catch (IOException e) {
            throw new IOException("cannot read " + file + " (" + e + "): make it readable", e);
        }
    }

    /** For a file that is not in its format. A later release's format looks the same. */
    static IOException damaged(Path file, String effectOfDeleting) {
        return new IOException(file + " is damaged: restore it, or delete it to " + effectOfDeleting);
    }

    /** It syncs the parents even if the directory exists, since whoever made it may not have. */
    static void createDirectory(Path directory) throws IOException {
        Path real = Files.createDirectories(directory).toRealPath();
        Object filesystem = Files.getAttribute(real, "unix:dev");
        for (Path parent = real.getParent();
                parent != null && Files.getAttribute(parent, "unix:dev").equals(filesystem);
                parent = parent.getParent()) {
            if (Files.isReadable(parent)) {
                sync(parent);
            }
        }
    }

    static void sync(Path directory) throws IOException {
        try (FileChannel names = FileChannel.open(directory)) {
            names.force(true);
        }
    }
}
