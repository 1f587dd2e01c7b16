package io.nvmf4j.core.reactor;

import java.io.IOException;

/** Where a reactor sleeps and learns of ready descriptors. Only {@link #wake} may be called by other threads. */
public interface Selector {
    /** Watches a descriptor, level-triggered, at first for reading alone. */
    Watch watch(int fd, Ready handler) throws IOException;

    /** Waits at most this long, and returns how many descriptors are ready. */
    int await(long timeoutNanos);

    /** Calls the handlers of the descriptors that the last wait found ready. */
    void dispatch();

    /** Ends the current or the next wait. Harmless after {@link #close}. */
    void wake();

    /** A descriptor that is readable whenever {@link #await} would return, so that other code can wait for it. */
    int fd();

    void close();

    @FunctionalInterface
    interface Ready {
        /** An error or hang-up counts as both readable and writable. */
        void onReady(boolean readable, boolean writable);
    }

    interface Watch {
        /** If both are false, the descriptor is not reported at all. */
        void interest(boolean read, boolean write);

        /** Call it before closing the descriptor. The handler is not called again. */
        void cancel();
    }
}
