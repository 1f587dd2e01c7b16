package io.nvmf4j.target.engine;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.backends.channel.SharedStorage;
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
 * A value that stays the same, across restarts of the target too, for as long as no unflushed write can have been lost.
 * Thread-safe.
 *
 * <p>It is kept in one line of text in the state directory. A failed sync deletes the file, which works on a full disk
 * too. A file that is missing, damaged or about other caches starts a new epoch, so the file itself needs no sync.
 */
final class CacheEpoch {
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
    static CacheEpoch load(Backend backend, @Nullable Path stateDirectory, RandomGenerator random) throws IOException {
        if (backend instanceof SharedStorage) { // There is no cache, so every target vouches for every other's writes.
            UUID lasting = DerivedIds.of("epoch", backend.identity());
            return new CacheEpoch(null, lasting, lasting);
        }
        UUID fresh = new UUID(random.nextLong(), random.nextLong());
        UUID next = new UUID(random.nextLong(), random.nextLong());
        if (stateDirectory == null || backend.readOnly() || !(backend instanceof RestartIdentity storage)) {
            return new CacheEpoch(null, fresh, next);
        }
        Path file = stateDirectory.resolve(DerivedIds.of("storage", backend.identity()) + ".epoch");
        try {
            String caches =
                    DerivedIds.of("caches", storage.resumeCache(stateDirectory)).toString();
            Matcher stored = LINE.matcher(Files.exists(file) ? Files.readString(file, ISO_8859_1) : "");
            if (stored.matches() && stored.group(1).equals(caches)) {
                return new CacheEpoch(file, UUID.fromString(stored.group(2)), next);
            }
            Files.createDirectories(stateDirectory);
            Files.writeString(file, FORMAT + " " + caches + " " + fresh + "\n");
            return new CacheEpoch(file, fresh, next);
        } catch (IOException e) {
            throw cannotKeepState(stateDirectory, e);
        }
    }

    /** Has the backend judge how its last run ended, which {@link #load} would do too. It may block. */
    static void resume(Backend backend, @Nullable Path stateDirectory) throws IOException {
        if (stateDirectory != null && !backend.readOnly() && backend instanceof RestartIdentity storage) {
            try {
                storage.resumeCache(stateDirectory);
            } catch (IOException e) {
                throw cannotKeepState(stateDirectory, e);
            }
        }
    }

    private static IOException cannotKeepState(Path directory, IOException cause) {
        return new IOException(
                "cannot keep state in " + directory + " (" + cause + "): make it writable, or choose another directory",
                cause);
    }

    UUID value() {
        return value;
    }

    /** Notes that a sync failed. The backend fails every later one, so one new value is enough. It may block. */
    void end() {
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
