package io.nvmf4j.cli;

import java.io.IOException;
import picocli.CommandLine.Mixin;

/** One command. Picocli fills its fields, then the main thread runs it once. */
abstract class Subcommand {
    final Console console;

    @Mixin
    CommonOptions common = new CommonOptions();

    Subcommand(Console console) {
        this.console = console;
    }

    /**
     * Returns the exit status.
     *
     * @throws IllegalArgumentException for bad usage or configuration
     */
    abstract int run() throws IOException, InterruptedException;
}
