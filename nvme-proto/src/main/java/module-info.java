import org.jspecify.annotations.NullMarked;

/** NVMe wire formats. Internal to nvmf4j. */
@NullMarked
module io.nvmf4j.proto {
    requires static org.jspecify;

    exports io.nvmf4j.proto to
            io.nvmf4j.core,
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.backends,
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
    exports io.nvmf4j.proto.admin to
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.daemon;
    exports io.nvmf4j.proto.fabrics to
            io.nvmf4j.core,
            io.nvmf4j.rdma,
            io.nvmf4j.tcp,
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
    exports io.nvmf4j.proto.nvm to
            io.nvmf4j.core,
            io.nvmf4j.target,
            io.nvmf4j.initiator;
    exports io.nvmf4j.proto.chap to
            io.nvmf4j.target,
            io.nvmf4j.initiator,
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
}
