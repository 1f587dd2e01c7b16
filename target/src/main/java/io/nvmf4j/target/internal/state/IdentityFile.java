package io.nvmf4j.target.internal.state;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.FileKey;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.target.internal.spec.DerivedIds;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Records the identity that a backing file had when it was first served. Another kernel may report the same file
 * differently, and that must not change its UUID, its NGUID or the name under which its reservations are stored.
 */
public final class IdentityFile {
    private static final System.Logger LOG = System.getLogger(IdentityFile.class.getPackageName());
    private static final String FORMAT = "nvmf4j identity 1\n";
    private static final Pattern TEXT = Pattern.compile(FORMAT + "born (.*)\nidentity (.+)\n");

    private IdentityFile() {}

    /** Returns the recorded identity of this backend, and records the present one if there is none. It may block. */
    public static String firstIdentity(Backend backend, @Nullable Path stateDirectory) throws IOException {
        FileKey key =
                backend instanceof RestartIdentity storage ? storage.fileKey().orElse(null) : null;
        if (key == null || stateDirectory == null) {
            return backend.identity();
        }
        Path file = stateDirectory.resolve(DerivedIds.of("file", key.handle()) + ".identity");
        Optional<String> text = StateFiles.read(file);
        String identity = backend.identity();
        if (text.isPresent()) {
            Matcher stored = TEXT.matcher(text.get());
            if (!stored.matches()) {
                throw StateFiles.damaged(file, "derive the identifiers of " + backend + " anew, which may change them");
            } else if (key.hasBirthTime(stored.group(1))) {
                identity = stored.group(2);
                if (!stored.group(1).isEmpty() || key.birthTime().isEmpty()) {
                    return identity;
                }
            }
        }
        try {
            StateFiles.replace(file, FORMAT + "born " + key.birthTime() + "\nidentity " + identity + "\n");
        } catch (IOException e) {
            LOG.log(
                    Level.ERROR,
                    "cannot record the identity of " + backend + " (" + e + "): make room in " + stateDirectory);
        }
        return identity;
    }
}
