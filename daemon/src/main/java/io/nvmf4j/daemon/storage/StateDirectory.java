package io.nvmf4j.daemon.storage;

import io.nvmf4j.daemon.text.Failures;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;

/** Chooses the directory for the state that must survive a restart, by systemd's and XDG's conventions. */
public final class StateDirectory {
    private static final Logger LOG = System.getLogger(StateDirectory.class.getName());

    private StateDirectory() {}

    /** A directory that was asked for must work. The target can serve without the default one, so that failure only warns. */
    public static Optional<Path> choose(Optional<Path> asked, Map<String, String> environment) {
        Path directory = asked.orElseGet(() -> byDefault(environment));
        String problem;
        try {
            if (Files.isWritable(Files.isDirectory(directory) ? directory : Files.createDirectories(directory))) {
                return Optional.of(directory);
            }
            problem = "it is not writable";
        } catch (IOException e) {
            problem = Files.exists(directory) ? "it is not a directory" : Failures.describe(e);
        }
        String message = "cannot keep state in " + directory + " (" + problem + ")";
        if (asked.isPresent()) {
            throw new IllegalArgumentException(message + ": choose another --state-dir");
        }
        LOG.log(
                Level.WARNING,
                message + ", so persistent reservations are refused, a restart does not notice other or missing"
                        + " storage, and after one a host with unflushed writes sees its next flush fail: give --state-dir");
        return Optional.empty();
    }

    static Path byDefault(Map<String, String> environment) {
        // systemd joins several directories with colons.
        String service = environment.getOrDefault("STATE_DIRECTORY", "").split(":", -1)[0];
        if (!service.isEmpty()) {
            return Path.of(service);
        }
        String xdg = environment.getOrDefault("XDG_STATE_HOME", "");
        if (xdg.startsWith("/")) {
            return Path.of(xdg, "nvmf4j");
        }
        String home = environment.getOrDefault("HOME", "");
        Path user = Path.of(home.startsWith("/") ? home : System.getProperty("user.home"));
        return user.isAbsolute() ? user.resolve(".local/state/nvmf4j") : Path.of("/var/lib/nvmf4j");
    }
}
