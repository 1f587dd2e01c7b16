import org.jspecify.annotations.NullMarked;

/** The reactor, memory and transport interfaces that the host and the target share. Internal to nvmf4j. */
@NullMarked
module io.nvmf4j.core {
    requires static jdk.jfr;
    requires static org.jspecify;
    requires transitive io.nvmf4j.proto;

    exports io.nvmf4j.core.collect to
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator;
    exports io.nvmf4j.core.concurrent to
            io.nvmf4j.rdma,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
    exports io.nvmf4j.core.diagnosis to
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
    exports io.nvmf4j.core.jfr to
            io.nvmf4j.target,
            io.nvmf4j.initiator;
    exports io.nvmf4j.core.log to
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator;
    exports io.nvmf4j.core.machine to
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
    exports io.nvmf4j.core.memory to
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.cli;
    exports io.nvmf4j.core.os to
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
    exports io.nvmf4j.core.reactor to
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.cli;
    exports io.nvmf4j.core.trace to
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.cli;
    exports io.nvmf4j.core.transport to
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.daemon,
            io.nvmf4j.cli;

    uses io.nvmf4j.core.transport.Transport;
}
