import org.jspecify.annotations.NullMarked;

/** An embeddable NVMe over Fabrics target. Start at {@link io.nvmf4j.target.Target}. */
@NullMarked
module io.nvmf4j.target {
    requires static org.jspecify;
    requires transitive io.nvmf4j.backends;
    requires io.nvmf4j.core;

    exports io.nvmf4j.target;
    exports io.nvmf4j.target.internal.sizing to
            io.nvmf4j.cli;
    exports io.nvmf4j.target.internal.spec to
            io.nvmf4j.daemon,
            io.nvmf4j.cli;
    exports io.nvmf4j.target.internal.state to
            io.nvmf4j.daemon;
}
