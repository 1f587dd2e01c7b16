package io.nvmf4j.cli.options;

import io.nvmf4j.cli.io.Console;
import java.io.IOException;
import java.util.Locale;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** One command. Picocli fills its fields, then the main thread runs it once. */
public abstract class Subcommand {
    public final Console console;

    @Option(names = "--json", order = 900, description = "Print the result as one line of JSON.")
    protected boolean json;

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

    /** Prints a line to standard output, with numbers in the same form in every locale. */
    protected final void printLine(String format, Object... values) {
        console.out().println(String.format(Locale.ROOT, format, values));
    }
}
