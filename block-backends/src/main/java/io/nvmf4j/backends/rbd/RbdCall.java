package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.reactor.Handoff;
import org.jspecify.annotations.Nullable;

/** One asynchronous librbd call. Its channel owns it, but the thread that reaps it sets the result and returns it. */
final class RbdCall extends Handoff.Node {
    final RbdChannel channel;

    /** Its index in the {@link ImageIoLease}'s table. librbd returns the tag with the completion. */
    int tag;

    /** Null while the call is free, and once its request has been abandoned. */
    @Nullable
    BackendRequest request;

    /** The buffer that librbd reads into, from malloc, or 0. It may outlive the request's own memory. */
    long buffer;

    Operation operation = Operation.READ;
    long offsetBytes;
    long lengthBytes;

    /** A count of bytes, or a negated errno. */
    long result;

    RbdCall(RbdChannel channel) {
        this.channel = channel;
    }
}
