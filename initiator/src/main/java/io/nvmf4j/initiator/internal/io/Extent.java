package io.nvmf4j.initiator.internal.io;

import io.nvmf4j.core.reactor.Handoff;
import org.jspecify.annotations.Nullable;

/** A byte range of a request that is still to be sent, counted from the request's start. Its channel owns it. */
abstract class Extent extends Handoff.Node {
    long nextBytes;
    long endBytes;

    /** How often this part was sent before. */
    int attempts;

    /** The next extent in the channel's wait queue. */
    @Nullable
    Extent nextWaiting;

    abstract IoRequest request();

    /** The range of one command that must be sent again. Only failures create one, so the allocation does no harm. */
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
