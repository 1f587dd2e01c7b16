package io.nvmf4j.tcp.socket;

import io.nvmf4j.core.os.ErrnoException;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** A listening socket. One thread at a time uses it. */
public interface ListeningSocket {
    /** The descriptor for a reactor to watch. */
    int fd();

    InetSocketAddress address();

    /** The next connection, or null if none waits. */
    @Nullable
    TcpSocket accept() throws ErrnoException;

    /** Called once. */
    void close();
}
