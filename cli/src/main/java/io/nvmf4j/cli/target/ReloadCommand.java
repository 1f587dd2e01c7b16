package io.nvmf4j.cli.target;

import io.nvmf4j.cli.options.Subcommand;
import java.io.IOException;
import java.time.Duration;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Tells a running target to read its configuration file again. */
@Command(
        name = "reload",
        header = "Apply changes to a running target's configuration file.",
        description = "The target reads its file again, applies the difference and notices storage that has grown, as"
                + " on SIGHUP. Other hosts are not disturbed. A file with errors changes nothing, and gives exit"
                + " status 2. Status 1 means that a part could not be applied.")
public final class ReloadCommand extends Subcommand {
    private static final Duration TIMEOUT = Duration.ofSeconds(85);

    @Option(names = "--dry-run", description = "Only show what would change.")
    private boolean dryRun;

    @Mixin
    private ControlOptions target = new ControlOptions();

    @Override
    protected int run() throws IOException {
        return target.ask(console, "reload" + (dryRun ? " dry-run" : "") + (json ? " json" : ""), TIMEOUT, "");
    }
}
