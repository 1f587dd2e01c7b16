package io.nvmf4j.rdma.verbs;

import io.nvmf4j.core.os.Errno;
import java.io.IOException;

/** A call that failed with an error number, from which the transport works out the remedy. */
public final class VerbsException extends IOException {
    private static final long serialVersionUID = 1;

    private final int errno;

    public VerbsException(String call, int errno) {
        super(call + ": " + Errno.describe(errno));
        this.errno = errno;
    }

    public int errno() {
        return errno;
    }
}
