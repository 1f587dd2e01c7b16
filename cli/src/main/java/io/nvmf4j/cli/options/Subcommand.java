package io.nvmf4j.cli.options;

import io.nvmf4j.cli.io.Console;
import java.io.IOException;
import picocli.CommandLine.Mixin;

/** One command. Picocli fills its fields, then the main thread runs it once. */
public abstract class Subcommand {
    public final Console console;

    @Mixin
    public CommonOptions common = new CommonOptions();

    public Subcommand(Console console) {
        this.console = console;
    }

    /**
     * Returns the exit status.
     *
     * @throws IllegalArgumentException for bad usage or configuration
     */
    public abstract int run() throws IOException, InterruptedException;
}
