package io.nvmf4j.tcp.socket;

import java.net.InetSocketAddress;

/**
 * One end of a connection. One thread at a time uses it, except for {@link #abort}. Transfers never wait or allocate, and
 * return a count of bytes or a negated error number, which is EAGAIN when nothing can move now.
 */
public interface TcpSocket {
    /** What a reactor watches. */
    int fd();

    InetSocketAddress local();

    InetSocketAddress remote();

    /** Fills the ranges in order. 0 is the end of the stream. */
    long receive(IoVector into);

    long send(IoVector from);

    /** Ends the connection and drops what is still unsent, but keeps the descriptor. Any thread, also after close. */
    void abort();

    /** Releases the descriptor. What was sent before is still delivered. Idempotent. */
    void close();
}
