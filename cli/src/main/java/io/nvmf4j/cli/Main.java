package io.nvmf4j.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.cli.copy.CopyCommand;
import io.nvmf4j.cli.doctor.DoctorCommand;
import io.nvmf4j.cli.host.DemoCommand;
import io.nvmf4j.cli.host.DiscoverCommand;
import io.nvmf4j.cli.host.InfoCommand;
import io.nvmf4j.cli.io.Console;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.io.StderrLog;
import io.nvmf4j.cli.options.CommonOptions;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.cli.perf.PerfCommand;
import io.nvmf4j.cli.selftest.SelftestCommand;
import io.nvmf4j.cli.target.ConfigCommand;
import io.nvmf4j.cli.target.ReloadCommand;
import io.nvmf4j.cli.target.ServeCommand;
import io.nvmf4j.cli.target.StatusCommand;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.os.Architecture;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Objects;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ParseResult;
import picocli.CommandLine.UnmatchedArgumentException;

/** The nvmf4j command. It parses the arguments, runs a subcommand on the calling thread, and reports failures. */
@Command(
        name = "nvmf4j",
        description = "NVMe over Fabrics, on RDMA and TCP: a target, and tools for the host's side.",
        synopsisSubcommandLabel = "COMMAND",
        exitCodeListHeading = "%nExit status:%n",
        exitCodeList = {"0:Success.", "1:Failure.", "2:Bad usage or configuration."})
public final class Main {
    private static final List<String> COMMANDS = List.of(
            "serve", "status", "reload", "config", "discover", "info", "copy", "perf", "doctor", "selftest", "demo");

    @Mixin
    CommonOptions common = new CommonOptions();

    @Option(
            names = {"-V", "--version"},
            versionHelp = true,
            description = "Print the version and exit.")
    boolean versionWanted;

    private Main() {}

    public static void main(String[] args) {
        // Start faster: Picocli would otherwise load the classes of all its converters, and look for Groovy.
        System.setProperty("picocli.converters.excludes", "java\\.(sql|time)\\..*");
        System.setProperty("picocli.disable.closures", "true");
        Console console = Console.ofProcess();
        int status = ExitStatus.FAILED;
        try {
            status = run(console, args);
        } finally {
            console.stop().finished(status);
        }
        System.exit(status);
    }

    /** The model of every command, from which man pages and shell completion are generated. */
    public static CommandLine commandLine() {
        return commandLine(Console.ofProcess(), COMMANDS);
    }

    static int run(Console console, String... args) {
        if (args.length == 1 && args[0].equals("--version")) {
            console.out().println(version());
            return ExitStatus.OK;
        }
        StderrLog.configure(console.err(), false);
        // Reading a command's annotations takes most of the start-up time, so add only the command that is named.
        CommandLine line =
                commandLine(console, args.length > 0 && COMMANDS.contains(args[0]) ? List.of(args[0]) : COMMANDS);
        boolean verbose = false;
        try {
            ParseResult parsed = line.parseArgs(args);
            if (parsed.isVersionHelpRequested()) {
                console.out().println(version());
                return ExitStatus.OK;
            }
            if (CommandLine.printHelpIfRequested(parsed)) {
                return ExitStatus.OK;
            }
            List<CommandLine> levels = parsed.asCommandLineList();
            if (!(levels.getLast().getCommand() instanceof Subcommand command)) {
                levels.getLast().usage(line.getErr());
                return ExitStatus.USAGE;
            }
            verbose = levels.stream().anyMatch(level -> level.getParseResult().matchedOptionValue("--verbose", false));
            StderrLog.configure(console.err(), verbose);
            Architecture.requireKnown();
            int status = command.run(console);
            if (console.out().checkError()) {
                throw new IOException("cannot write the result to standard output");
            }
            return status;
        } catch (ParameterException e) {
            console.err().println("nvmf4j: " + Text.printable(String.valueOf(e.getMessage())));
            UnmatchedArgumentException.printSuggestions(e, console.err());
            console.err().println("See '" + e.getCommandLine().getCommandSpec().qualifiedName() + " --help'.");
            return ExitStatus.USAGE;
        } catch (IOException | InterruptedException | RuntimeException | OutOfMemoryError e) {
            console.err().println("nvmf4j: " + Text.printable(Failures.describe(e)));
            if (verbose) {
                Failures.printTrace(e, console.err());
            }
            return e instanceof IllegalArgumentException ? ExitStatus.USAGE : ExitStatus.FAILED;
        }
    }

    private static CommandLine commandLine(Console console, List<String> names) {
        CommandLine line = new CommandLine(new Main());
        for (String name : names) {
            line.addSubcommand(
                    switch (name) {
                        case "serve" -> new ServeCommand();
                        case "status" -> new StatusCommand();
                        case "reload" -> new ReloadCommand();
                        case "config" -> new ConfigCommand();
                        case "discover" -> new DiscoverCommand();
                        case "info" -> new InfoCommand();
                        case "copy" -> new CopyCommand();
                        case "perf" -> new PerfCommand();
                        case "doctor" -> new DoctorCommand();
                        case "selftest" ->
                            new SelftestCommand(versionNumber(), DoctorCommand.thisMachine(), LockedMemory::ofProcess);
                        case "demo" -> new DemoCommand(RdmaSysfs.SYSTEM);
                        default -> throw new IllegalStateException(name);
                    });
        }
        line.getCommandSpec().version(version());
        // Do not expand @file arguments, since a file may be named @disk.
        return line.setExpandAtFiles(false)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setUsageHelpWidth(100)
                .setUsageHelpLongOptionsMaxWidth(28)
                .setOut(new PrintWriter(console.out(), true, UTF_8))
                .setErr(new PrintWriter(console.err(), true, UTF_8));
    }

    private static String version() {
        return "nvmf4j ".concat(versionNumber());
    }

    private static String versionNumber() {
        try (InputStream in = Objects.requireNonNull(Main.class.getResourceAsStream("version.txt"))) {
            return new String(in.readAllBytes(), UTF_8).strip();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
