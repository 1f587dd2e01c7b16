package io.nvmf4j.cli.options;

import io.nvmf4j.cli.io.Console;
import java.io.IOException;
import java.util.Locale;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** One command. Picocli fills in its fields, and then the main thread runs it once. */
public abstract class Subcommand {
    @SuppressWarnings("NullAway.Init") // run(Console) sets it
    protected Console console;

    // Options are listed in the order of their fields. Only those that every command has are moved to the end.
    @Option(names = "--json", order = 900, description = "Print the result as one line of JSON.")
    protected boolean json;

    @Mixin
    CommonOptions common = new CommonOptions();

    /**
     * Returns the exit status.
     *
     * @throws IllegalArgumentException for bad usage or configuration
     */
    public final int run(Console with) throws IOException, InterruptedException {
        console = with;
        return run();
    }

    protected abstract int run() throws IOException, InterruptedException;

    /** Prints a line to standard output, with numbers in the same form in every locale. */
    @SuppressWarnings("AnnotateFormatMethod") // we do not depend on Error Prone's annotations
    protected final void printLine(String format, Object... values) {
        console.out().println(String.format(Locale.ROOT, format, values));
    }
}
