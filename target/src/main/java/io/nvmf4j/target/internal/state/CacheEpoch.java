package io.nvmf4j.target.internal.state;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.target.internal.spec.DerivedIds;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;
import java.util.random.RandomGenerator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A value that changes whenever unflushed writes may have been lost, and otherwise stays the same, even across restarts
 * of the target. A host compares it after a reconnect. Thread-safe.
 *
 * <p>It is stored as one line of text in the state directory. A failed sync deletes the file, which works on a full
 * disk too. A file that is missing, damaged or describes other caches starts a new epoch, so the file itself needs no
 * sync.
 */
public final class CacheEpoch {
    private static final System.Logger LOG = System.getLogger(CacheEpoch.class.getPackageName());
    private static final String FORMAT = "nvmf4j cache epoch 1";
    private static final Pattern LINE =
            Pattern.compile(FORMAT + " (\\S+) (\\p{XDigit}{8}(?:-\\p{XDigit}{4}){3}-\\p{XDigit}{12})\n");

    private final @Nullable Path file;
    private final UUID next;
    private volatile UUID value;

    private CacheEpoch(@Nullable Path file, UUID value, UUID next) {
        this.file = file;
        this.value = value;
        this.next = next;
    }

    /** It may block. */
    public static CacheEpoch load(Backend backend, @Nullable Path stateDirectory, RandomGenerator random)
            throws IOException {
        // Shared storage has no volatile cache, so its epoch is the same on every target and never changes.
        if (backend instanceof SharedStorage) {
            UUID lasting = DerivedIds.of("epoch", backend.identity());
            return new CacheEpoch(null, lasting, lasting);
        }
        UUID fresh = new UUID(random.nextLong(), random.nextLong());
        UUID next = new UUID(random.nextLong(), random.nextLong());
        String cacheName = resume(backend, stateDirectory);
        if (stateDirectory == null || cacheName == null) {
            return new CacheEpoch(null, fresh, next);
        }
        Path file = stateDirectory.resolve(DerivedIds.of("storage", backend.identity()) + ".epoch");
        String caches = DerivedIds.of("caches", cacheName).toString();
        try {
            Matcher stored = LINE.matcher(Files.exists(file) ? Files.readString(file, ISO_8859_1) : "");
            if (stored.matches() && stored.group(1).equals(caches)) {
                return new CacheEpoch(file, UUID.fromString(stored.group(2)), next);
            }
            Files.createDirectories(stateDirectory);
            Files.writeString(file, FORMAT + " " + caches + " " + fresh + "\n");
            return new CacheEpoch(file, fresh, next);
        } catch (IOException e) {
            throw StateFiles.cannotKeepState(stateDirectory, e);
        }
    }

    /**
     * Has the backend work out whether its last run lost writes or was truncated. Call it before anything reads or changes
     * the storage's size. It may block, and may be repeated.
     *
     * @return the name of the backend's caches, or null if the backend keeps no state
     */
    public static @Nullable String resume(Backend backend, @Nullable Path stateDirectory) throws IOException {
        if (stateDirectory == null || backend.readOnly() || !(backend instanceof RestartIdentity storage)) {
            return null;
        }
        try {
            return storage.resumeCache(stateDirectory);
        } catch (IOException e) {
            throw StateFiles.cannotKeepState(stateDirectory, e);
        }
    }

    public UUID value() {
        return value;
    }

    /** Starts a new epoch after a failed sync. Every later sync fails too, so one is enough. It may block. */
    public void end() {
        boolean first = !value.equals(next);
        value = next;
        try {
            if (file != null) {
                Files.deleteIfExists(file);
            }
        } catch (IOException e) {
            LOG.log(
                    first ? Level.ERROR : Level.DEBUG,
                    "cannot record a failed sync (" + e + "): delete " + file
                            + " before the next start, or hosts will not learn that writes were lost");
        }
    }
}
