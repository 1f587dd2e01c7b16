package io.nvmf4j.cli.target;

import io.nvmf4j.cli.io.Console;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.options.Seconds;
import io.nvmf4j.cli.options.Subcommand;
import java.io.IOException;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Asks a running target for its status. */
@Command(
        name = "status",
        header = "Show a running target's listeners, namespaces and hosts.",
        description = "Shows the target's health, then each listener, namespace and host with its IOPS, bandwidth and"
                + " latency, each reactor's load, the RDMA counters, and why hosts left. The exit status is 0 whenever"
                + " the target answers, healthy or not.")
public final class StatusCommand extends Subcommand {
    private static final Duration TIMEOUT = Duration.ofSeconds(45);
    private static final String CLEAR_SCREEN = "\033[H\033[2J";

    @Option(
            names = {"-w", "--watch"},
            arity = "0..1",
            fallbackValue = "1",
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "Show it again every second, or as often as given, until interrupted.")
    private @Nullable Duration period;

    @Mixin
    private ControlOptions target = new ControlOptions();

    @Override
    protected int run() throws IOException {
        String request = json ? "status json" : "status";
        if (period == null) {
            return target.ask(console, request, TIMEOUT, "");
        }
        console.stop().intercept();
        String prefix = json ? "" : Console.isTerminal(1) ? CLEAR_SCREEN : "\n";
        int status;
        do {
            status = target.ask(console, request, TIMEOUT, prefix);
        } while (status == ExitStatus.OK
                && !console.out().checkError()
                && !console.stop().await(period));
        return status;
    }
}
