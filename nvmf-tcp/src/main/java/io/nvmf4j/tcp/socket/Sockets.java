package io.nvmf4j.tcp.socket;

import io.nvmf4j.core.os.ErrnoException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** Makes non-blocking TCP sockets: the kernel's, or a simulator's. */
public interface Sockets {
    /** The accepted sockets have the type of service, or with -1 the default. */
    ListeningSocket listen(InetSocketAddress address, int typeOfService) throws ErrnoException;

    /**
     * Starts to connect. Until the connection is made, the socket transfers no bytes. If connecting fails, the next
     * send or receive returns the error.
     *
     * @param source null for the route's address
     * @param typeOfService -1 for the default
     */
    TcpSocket connect(InetSocketAddress target, @Nullable InetAddress source, int typeOfService) throws ErrnoException;
}
