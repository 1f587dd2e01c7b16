import org.jspecify.annotations.NullMarked;

/** Short programs that use the libraries. Being a module, it can reach only what they export to everyone. */
@NullMarked
module io.nvmf4j.examples {
    requires static org.jspecify;
    requires io.nvmf4j.initiator;
    requires io.nvmf4j.target;
}
