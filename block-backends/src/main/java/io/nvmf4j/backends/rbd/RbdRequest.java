package io.nvmf4j.backends.rbd;

import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.reactor.Handoff;
import org.jspecify.annotations.Nullable;

/** One call in librbd. Its channel owns it, but whoever reaps it sets the result and hands it back. */
final class RbdRequest extends Handoff.Node {
    final RbdChannel channel;

    /** Its place in the {@link ImageIoLease}'s table, which librbd carries along. */
    int tag;

    /** Null while it is free, and once its request was answered without waiting for it. */
    @Nullable
    BackendRequest request;

    /** From malloc, or 0: what librbd reads into. It may outlive the request's own memory. */
    long buffer;

    Operation operation = Operation.READ;
    long offsetBytes;
    long lengthBytes;

    /** A count of bytes, or a negated error number. */
    long result;

    RbdRequest(RbdChannel channel) {
        this.channel = channel;
    }
}
