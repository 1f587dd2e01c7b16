package io.nvmf4j.tcp.socket;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.os.SockAddr;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.net.InetSocketAddress;

/** A connected Linux socket. The lock keeps {@link #abort} from using a descriptor number that has been reused. */
final class KernelSocket implements TcpSocket {
    private static final int MSG_TRUNC = 0x20;
    private static final int MSG_NOSIGNAL = 0x4000;
    private static final int SHUT_RDWR = 2;
    private static final long SIOCOUTQ = 0x5411;

    /** struct msghdr. */
    private static final int MESSAGE_BYTES = 56;

    private static final int MESSAGE_RANGES_AT = 16;
    private static final int MESSAGE_COUNT_AT = 24;

    private static final FunctionDescriptor TRANSFER = FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_INT);
    private static final MethodHandle RECVMSG = Libc.link("recvmsg", TRANSFER, Errno.CAPTURE);
    private static final MethodHandle SENDMSG = Libc.link("sendmsg", TRANSFER, Errno.CAPTURE);

    private final Errno errno = new Errno();
    private final MemorySegment message = Arena.ofAuto().allocate(MESSAGE_BYTES, Long.BYTES);
    private final int fd;
    private final InetSocketAddress local;
    private final InetSocketAddress remote;
    private boolean closed;

    KernelSocket(int fd, InetSocketAddress local, InetSocketAddress remote) {
        this.fd = fd;
        this.local = local;
        this.remote = remote;
    }

    @Override
    public int fd() {
        return fd;
    }

    @Override
    public InetSocketAddress local() {
        return local;
    }

    @Override
    public InetSocketAddress remote() {
        return remote;
    }

    // Both directions use the vector call, even for one range. Capturing errno allocates unless the JIT inlines the
    // whole call, and it would not inline the rarer of two branches.
    @Override
    public long receive(IoVector into) {
        return recvmsg(errno, fd, message(into), 0);
    }

    @Override
    public long send(IoVector from) {
        return sendmsg(errno, fd, message(from), MSG_NOSIGNAL);
    }

    @Override
    public synchronized void abort() {
        if (closed) {
            return;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment unsentBytes = arena.allocate(JAVA_INT);
            Libc.call("ioctl", fd, SIOCOUTQ, unsentBytes.address());
            if (unsentBytes.get(JAVA_INT, 0) > 0) {
                // Connecting to AF_UNSPEC resets the connection. After only a shutdown, unsent data such as an old
                // write could still arrive minutes later.
                Libc.call("connect", fd, SockAddr.allocate(arena).address(), SockAddr.BYTES);
            }
            Libc.call("shutdown", fd, SHUT_RDWR);
        }
    }

    @Override
    public synchronized void close() {
        if (!closed) {
            closed = true;
            // Discard unread input. It would turn the close into a reset, and the peer could lose our last PDU.
            Libc.call("recv", fd, 0, Integer.MAX_VALUE, MSG_TRUNC);
            Libc.close(fd);
        }
    }

    private long message(IoVector ranges) {
        message.set(JAVA_LONG, MESSAGE_RANGES_AT, ranges.arrayAddress());
        message.set(JAVA_LONG, MESSAGE_COUNT_AT, ranges.count());
        return message.address();
    }

    // Each call is alone in its method, which keeps it within the JIT's budget for inlining.
    private static long recvmsg(Errno errno, int fd, long message, int flags) {
        try {
            return errno.fold((long) RECVMSG.invokeExact(errno.state(), fd, message, flags));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    private static long sendmsg(Errno errno, int fd, long message, int flags) {
        try {
            return errno.fold((long) SENDMSG.invokeExact(errno.state(), fd, message, flags));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
