import org.jspecify.annotations.NullMarked;

/** The target as a service. Internal to nvmf4j. Start at {@link io.nvmf4j.daemon.Daemon}. */
@NullMarked
module io.nvmf4j.daemon {
    requires static org.checkerframework.checker.qual;
    requires static org.jspecify;
    requires com.fasterxml.jackson.core;
    requires com.fasterxml.jackson.jr.ob;
    requires io.nvmf4j.core;
    requires io.nvmf4j.initiator;
    requires io.nvmf4j.target;
    requires io.prometheus.metrics.exporter.common;
    requires io.prometheus.metrics.exporter.httpserver;
    requires io.prometheus.metrics.model;
    requires jdk.httpserver;
    requires jdk.net;
    requires org.antlr.antlr4.runtime;
    requires org.tomlj;

    exports io.nvmf4j.daemon to
            io.nvmf4j.cli;
    exports io.nvmf4j.daemon.config to
            io.nvmf4j.cli;
    exports io.nvmf4j.daemon.control to
            io.nvmf4j.cli;
    exports io.nvmf4j.daemon.reload to
            io.nvmf4j.cli;
    exports io.nvmf4j.daemon.storage to
            io.nvmf4j.cli;
    exports io.nvmf4j.daemon.text to
            io.nvmf4j.cli;
}
