import io.nvmf4j.cli.Main;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import picocli.AutoComplete;
import picocli.CommandLine;
import picocli.codegen.docgen.manpage.ManPageGenerator;

/** Writes each command's man page, as AsciiDoc, into a directory, and the Bash completion into a file. */
public final class Manuals {
    private Manuals() {}

    public static void main(String[] args) throws IOException {
        CommandLine line = Main.commandLine();
        Files.writeString(Path.of(args[1]), AutoComplete.bash("nvmf4j", line));
        // Subcommands have no version of their own, which would leave their pages' footers empty.
        setVersion(line, line.getCommandSpec().version());
        System.exit(ManPageGenerator.generateManPage(
                Path.of(args[0]).toFile(), null, new boolean[0], false, line.getCommandSpec()));
    }

    private static void setVersion(CommandLine command, String[] version) {
        command.getCommandSpec().version(version);
        command.getSubcommands().values().forEach(subcommand -> setVersion(subcommand, version));
    }
}
