package io.nvmf4j.cli.options;

import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The options and the help layout that every command has. */
@Command(sortOptions = false, abbreviateSynopsis = true, parameterListHeading = "%n", optionListHeading = "%n")
public final class CommonOptions {
    @Option(
            names = {"-v", "--verbose"},
            order = 1000,
            description = "Also log debug messages, and the stack trace of a failure.")
    public boolean verbose;

    @Option(
            names = {"-h", "--help"},
            order = 1001,
            usageHelp = true,
            description = "Print this help and exit.")
    boolean help;
}
