import org.jspecify.annotations.NullMarked;

/** A remote NVMe block device for JVM programs. Start at {@link io.nvmf4j.initiator.BlockDevice}. */
@NullMarked
module io.nvmf4j.initiator {
    requires static transitive org.jspecify;
    requires io.nvmf4j.core;

    exports io.nvmf4j.initiator;
    exports io.nvmf4j.initiator.internal.controller to
            io.nvmf4j.cli;
    exports io.nvmf4j.initiator.internal.device to
            io.nvmf4j.cli;
}
