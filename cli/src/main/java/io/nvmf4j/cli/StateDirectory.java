package io.nvmf4j.cli;

import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.System.Logger;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Where a served target keeps what must outlive it, by systemd's and XDG's conventions. */
final class StateDirectory {
    private static final Logger LOG = System.getLogger(StateDirectory.class.getName());

    private StateDirectory() {}

    /** A directory that was asked for must work. Without the default one the target can still serve, so it only warns. */
    static Optional<Path> choose(@Nullable Path asked, Console console, Target.Builder builder) {
        Path directory = asked != null ? asked : byDefault(console);
        String problem;
        try {
            if (Files.isWritable(Files.isDirectory(directory) ? directory : Files.createDirectories(directory))) {
                builder.stateDirectory(directory);
                return Optional.of(directory);
            }
            problem = "it is not writable";
        } catch (IOException e) {
            problem = Files.exists(directory) ? "it is not a directory" : Failures.describe(e);
        }
        String message = "cannot keep state in " + directory + " (" + problem + ")";
        if (asked != null) {
            throw new IllegalArgumentException(message + ": choose another --state-dir");
        }
        LOG.log(
                Level.WARNING,
                message + ", so persistent reservations are refused, a restart does not notice other or missing"
                        + " storage, and after one a host with unflushed writes sees its next flush fail: give --state-dir");
        return Optional.empty();
    }

    static Path byDefault(Console console) {
        // systemd joins several directories with colons.
        String service = console.variable("STATE_DIRECTORY").split(":", -1)[0];
        if (!service.isEmpty()) {
            return Path.of(service);
        }
        String xdg = console.variable("XDG_STATE_HOME");
        if (xdg.startsWith("/")) {
            return Path.of(xdg, "nvmf4j");
        }
        String home = console.variable("HOME");
        Path user = Path.of(home.startsWith("/") ? home : System.getProperty("user.home"));
        return user.isAbsolute() ? user.resolve(".local/state/nvmf4j") : Path.of("/var/lib/nvmf4j");
    }
}
