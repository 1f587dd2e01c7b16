package io.nvmf4j.cli.target;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.cli.io.Console;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.options.CommonOptions;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.ConfigFile;
import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.config.Problems;
import io.nvmf4j.daemon.storage.StoragePaths;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** The commands that work on a configuration file without a running target. */
@Command(
        name = "config",
        header = "Check a configuration file, or convert nvmetcli's to TOML.",
        description = "Both take --json.",
        synopsisSubcommandLabel = "COMMAND",
        subcommands = {ConfigCommand.Check.class, ConfigCommand.Convert.class})
public final class ConfigCommand {
    @Mixin
    CommonOptions common = new CommonOptions();

    /** Prints the file's problems, and returns its configuration unless one is an error. */
    static Optional<Config> report(ConfigFile file, Console console) {
        file.problems().all().forEach(console.err()::println);
        return file.config();
    }

    private record ProblemJson(int line, String severity, String message) {}

    private record Outcome(boolean ok, List<ProblemJson> problems) implements Json.Document {}

    private record Converted(@Json.Inline Outcome outcome, String toml) implements Json.Document {}

    private static Outcome outcome(ConfigFile file) {
        List<ProblemJson> problems = file.problems().all().stream()
                .map(problem -> new ProblemJson(problem.line(), problem.severity(), problem.message()))
                .toList();
        return new Outcome(file.config().isPresent(), problems);
    }

    @Command(
            name = "check",
            header = "Report every mistake in a configuration file.",
            description = "Reads our TOML or nvmetcli's JSON, and reports each problem with its line. Storage that is"
                    + " missing is a warning, since a target waits for it. With an error the exit status is 2.")
    static final class Check extends Subcommand {
        @Parameters(paramLabel = "FILE", description = "The configuration file.")
        private Path path = Path.of("");

        @Override
        protected int run() throws IOException {
            ConfigFile file = ConfigFile.read(path);
            file.config()
                    .ifPresent(config -> config.namespaces()
                            .forEach(namespace -> warnIfMissing(namespace, config.lineOf(namespace), file.problems())));
            Optional<Config> config = report(file, console);
            if (json) {
                Json.print(outcome(file), console.out());
            } else {
                config.ifPresent(good -> console.out()
                        .println("ok: " + count(good.listeners().size(), "listener") + ", "
                                + count(good.subsystems().size(), "subsystem") + ", "
                                + count(good.namespaces().count(), "namespace")));
            }
            return config.isPresent() ? ExitStatus.OK : ExitStatus.USAGE;
        }

        private static void warnIfMissing(NamespaceConfig namespace, int line, Problems problems) {
            try {
                if (namespace.storage().isPath()) {
                    StoragePaths.requireUsable(namespace);
                }
            } catch (IOException e) {
                problems.warn(line, "a target would wait for " + namespace.name() + ": " + Failures.describe(e));
            }
        }

        private static String count(long count, String noun) {
            return count + " " + noun + (count == 1 ? "" : "s");
        }
    }

    @Command(
            name = "convert",
            header = "Print nvmetcli's config.json as TOML.",
            description = "Prints a configuration that serves the same as the JSON, with the same identifiers and"
                    + " block sizes, and warns of each setting that is not carried over. Keys are printed too.")
    static final class Convert extends Subcommand {
        @Parameters(paramLabel = "FILE", description = "The file that 'nvmetcli save' wrote.")
        private Path path = Path.of("");

        @Override
        protected int run() throws IOException {
            ConfigFile file = ConfigFile.read(path);
            if (report(file, console).isEmpty()) {
                if (json) {
                    Json.print(outcome(file), console.out());
                }
                return ExitStatus.USAGE;
            }
            String toml = file.asToml()
                    .orElseThrow(() -> new IllegalArgumentException(
                            Text.quote(path.toString()) + " is TOML already: convert takes nvmetcli's JSON"));
            if (toml.contains("[[host]]")) {
                console.err().println("warning: the result holds keys, so let only the target's user read it");
            }
            if (json) {
                Json.print(new Converted(outcome(file), toml), console.out());
            } else {
                console.data().write(toml.getBytes(UTF_8));
            }
            return ExitStatus.OK;
        }
    }
}
