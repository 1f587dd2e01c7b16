package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.reactor.Handoff;
import org.jspecify.annotations.Nullable;

/** The part of an operation that is still to be sent, counted from the operation's start. Its lane owns it. */
abstract class Extent extends Handoff.Node {
    long nextBytes;
    long endBytes;

    /** How often this part was sent before. */
    int attempts;

    /** The next in the lane's backlog. */
    @Nullable
    Extent nextWaiting;

    abstract IoRequest request();

    /** A command's worth that must be sent again. Only failures make one, so it may be allocated. */
    static final class Retry extends Extent {
        private final IoRequest request;

        Retry(IoRequest request, long startBytes, long endBytes, int attempts) {
            this.request = request;
            this.nextBytes = startBytes;
            this.endBytes = endBytes;
            this.attempts = attempts;
        }

        @Override
        IoRequest request() {
            return request;
        }
    }
}
