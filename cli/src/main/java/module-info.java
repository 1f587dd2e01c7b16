import org.jspecify.annotations.NullMarked;

/** The nvmf4j command. It exports nothing, and is open because Picocli and the JSON writer use reflection. */
@NullMarked
open module io.nvmf4j.cli {
    requires static org.jspecify;
    requires HdrHistogram;
    requires info.picocli;
    requires io.nvmf4j.core;
    requires io.nvmf4j.daemon;
    requires io.nvmf4j.initiator;
    requires io.nvmf4j.target;
    requires jdk.jfr;
    requires jdk.unsupported;

    provides System.LoggerFinder with
            io.nvmf4j.cli.io.StderrLog;
}
