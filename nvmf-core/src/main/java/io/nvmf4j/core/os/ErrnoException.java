package io.nvmf4j.core.os;

import java.io.IOException;

/** A native call that failed. The caller uses the error number to work out the remedy. */
public final class ErrnoException extends IOException {
    private static final long serialVersionUID = 1;

    private final int errno;

    public ErrnoException(String call, int errno) {
        super(call + ": " + Errno.describe(errno));
        this.errno = errno;
    }

    public int errno() {
        return errno;
    }
}
