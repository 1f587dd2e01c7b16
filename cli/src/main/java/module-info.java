import org.jspecify.annotations.NullMarked;

/** The nvmf4j command. It exports nothing. */
@NullMarked
module io.nvmf4j.cli {
    requires static org.checkerframework.checker.qual;
    requires static org.jspecify;
    requires com.fasterxml.jackson.core;
    requires HdrHistogram;
    requires info.picocli;
    requires io.nvmf4j.core;
    requires io.nvmf4j.initiator;
    requires io.nvmf4j.target;
    requires io.prometheus.metrics.exporter.common;
    requires io.prometheus.metrics.exporter.httpserver;
    requires io.prometheus.metrics.model;
    requires jdk.httpserver;
    requires jdk.jfr;
    requires jdk.net;
    requires jdk.unsupported;
    requires org.antlr.antlr4.runtime;
    requires org.tomlj;

    opens io.nvmf4j.cli to
            info.picocli;

    provides System.LoggerFinder with
            io.nvmf4j.cli.StderrLog;
}
