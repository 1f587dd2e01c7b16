package io.nvmf4j.cli.target;

import io.nvmf4j.cli.io.Console;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.daemon.control.ControlClient;
import io.nvmf4j.daemon.control.ControlPaths;
import io.nvmf4j.daemon.control.ControlReply;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Sends a request to a running target's control socket, and prints the answer. */
final class ControlOptions {
    @Option(
            names = "--control",
            paramLabel = "SOCKET",
            description = "The target's control socket. It is needed if several targets run, or if the target was"
                    + " given one outside /run/nvmf4j and $XDG_RUNTIME_DIR/nvmf4j.")
    private @Nullable Path socket;

    /** Prints the answer after the prefix, and returns the exit status. */
    int ask(Console console, String request, Duration time, String prefix) throws IOException {
        if (socket == null) {
            socket = ControlPaths.find(console.environment());
        }
        ControlReply reply = ControlClient.ask(socket, request, time);
        console.out().print(prefix);
        reply.err().forEach(console.err()::println);
        reply.out().forEach(console.out()::println);
        return switch (reply.status()) {
            case OK -> ExitStatus.OK;
            case FAILED -> ExitStatus.FAILED;
            case REFUSED -> ExitStatus.USAGE;
        };
    }
}
