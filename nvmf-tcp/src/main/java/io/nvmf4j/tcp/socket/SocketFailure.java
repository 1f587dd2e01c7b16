package io.nvmf4j.tcp.socket;

import io.nvmf4j.core.os.Errno;
import java.io.IOException;

/** A socket call that failed, before the transport has put it in a user's words. */
public final class SocketFailure extends IOException {
    private static final long serialVersionUID = 1;

    private final int errno;

    public SocketFailure(String call, int errno) {
        super(call + ": " + Errno.describe(errno));
        this.errno = errno;
    }

    public int errno() {
        return errno;
    }
}
