package io.nvmf4j.rdma.verbs;

import java.io.IOException;

/**
 * The way into an RDMA stack: the system's, or a simulated one. Any call in this package may block unless it says
 * otherwise. An object is closed once, after everything that was made from it.
 */
@FunctionalInterface
public interface Verbs {
    /** libibverbs and librdmacm, which load when the first channel is opened. */
    static Verbs system() {
        return () -> {
            Library.load();
            return NativeChannel.open();
        };
    }

    EventChannel openChannel() throws IOException;
}
