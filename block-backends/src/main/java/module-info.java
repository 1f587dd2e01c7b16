import org.jspecify.annotations.NullMarked;

/** Storage for the target: the interface to implement, and files, block devices, Ceph images and memory. */
@NullMarked
module io.nvmf4j.backends {
    requires static org.jspecify;
    requires io.nvmf4j.core;

    exports io.nvmf4j.backends;
    exports io.nvmf4j.backends.channel to
            io.nvmf4j.target,
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
    exports io.nvmf4j.backends.file to
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
    exports io.nvmf4j.backends.memory to
            io.nvmf4j.daemon;
    exports io.nvmf4j.backends.worker to
            io.nvmf4j.target;
}
