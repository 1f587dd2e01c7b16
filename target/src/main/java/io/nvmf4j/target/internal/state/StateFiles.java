package io.nvmf4j.target.internal.state;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryIteratorException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.time.Instant;
import java.util.Optional;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Reads and durably writes the small text files of the state directory. Every method blocks. */
public final class StateFiles {
    /** No write takes this long, so an older draft belongs to no running target. */
    static final Duration ABANDONED_AFTER = Duration.ofMinutes(10);

    private static final System.Logger LOG = System.getLogger(StateFiles.class.getPackageName());
    private static final String DRAFTS = "*.????????-????-????-????-????????????.new";

    private StateFiles() {}

    /**
     * Writes and syncs a draft, and renames it, so that a crash leaves either the old text or the new. The draft's name
     * is random, because two targets may share the directory.
     */
    static void replace(Path file, String text) throws IOException {
        Path directory = file.toAbsolutePath().resolveSibling(".");
        Path draft = file.resolveSibling(file.getFileName() + "." + UUID.randomUUID() + ".new");
        if (Files.notExists(file)) {
            createDirectory(directory);
        }
        try {
            Files.writeString(draft, text, ISO_8859_1);
            try (FileChannel channel = FileChannel.open(draft, WRITE)) {
                channel.force(true);
            }
            Files.move(draft, file, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(draft);
        }
        sync(directory);
    }

    /** Deletes the drafts that a crash in {@link #replace} left behind. A recent one may be another target's, and stays. */
    public static void removeAbandonedDrafts(Path directory) {
        Instant limit = Instant.now().minus(ABANDONED_AFTER);
        try (DirectoryStream<Path> drafts = Files.newDirectoryStream(directory, DRAFTS)) {
            for (Path draft : drafts) {
                try {
                    if (Files.getLastModifiedTime(draft).toInstant().isBefore(limit)) {
                        Files.delete(draft);
                    }
                } catch (IOException e) {
                    LOG.log(Level.DEBUG, "cannot remove the draft " + draft + " (" + e + ")");
                }
            }
        } catch (IOException | DirectoryIteratorException e) {
            LOG.log(Level.DEBUG, "cannot look for drafts in " + directory + " (" + e + ")");
        }
    }

    static IOException cannotKeepState(@Nullable Path directory, IOException cause) {
        return new IOException(
                "cannot keep state in " + directory + " (" + cause + "): make it writable, or choose another directory",
                cause);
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

    /** The error for a file that cannot be parsed. A file in a later release's format gets it too. */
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
