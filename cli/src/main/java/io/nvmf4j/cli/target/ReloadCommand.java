package io.nvmf4j.cli.target;

import io.nvmf4j.cli.io.Console;
import io.nvmf4j.cli.options.Subcommand;
import java.io.IOException;
import java.time.Duration;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Has a running target read its configuration again. */
@Command(
        name = "reload",
        header = "Apply changes to a running target's configuration file.",
        description =
                "The target reads its file again, applies the difference and notices storage that has grown, as on"
                        + " SIGHUP. Hosts that it does not concern notice nothing. A bad file changes nothing, and gives exit"
                        + " status 2; 1 means that a part could not be applied.")
public final class ReloadCommand extends Subcommand {
    private static final Duration PATIENCE = Duration.ofSeconds(85);

    @Mixin
    private ControlOptions target = new ControlOptions();

    @Option(names = "--dry-run", order = 1, description = "Only show what would change.")
    private boolean dryRun;

    public ReloadCommand(Console console) {
        super(console);
    }

    @Override
    public int run() throws IOException {
        return target.ask(console, "reload" + (dryRun ? " dry-run" : "") + (json ? " json" : ""), PATIENCE, "");
    }
}
