package io.nvmf4j.tcp.socket;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.core.os.SockAddr;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** Creates real Linux sockets. Thread-safe. */
public final class KernelSockets implements Sockets {
    private static final int SOCK_STREAM = 1;
    private static final int FLAGS = Libc.O_NONBLOCK | Libc.O_CLOEXEC;
    private static final int BACKLOG = 4096;
    private static final int ECONNABORTED = 103;

    private enum Option {
        SO_REUSEADDR(1, 2),
        SO_KEEPALIVE(1, 9),
        IP_TOS(0, 1),
        TCP_NODELAY(6, 1),
        TCP_KEEPIDLE(6, 4),
        TCP_KEEPINTVL(6, 5),
        TCP_KEEPCNT(6, 6),
        IPV6_V6ONLY(41, 26),
        IPV6_TCLASS(41, 67);

        private final int level;
        private final int number;

        Option(int level, int number) {
            this.level = level;
            this.number = number;
        }
    }

    @Override
    public ListeningSocket listen(InetSocketAddress address, int typeOfService) throws ErrnoException {
        int fd = open(address.getAddress());
        try {
            set(fd, Option.SO_REUSEADDR, 1);
            if (address.getAddress() instanceof Inet6Address) {
                // Leaves the same port free for an IPv4 listener.
                set(fd, Option.IPV6_V6ONLY, 1);
            }
            setTypeOfService(fd, address.getAddress(), typeOfService);
            bind(fd, address);
            call("listen", fd, BACKLOG);
            return new Listening(fd, localAddress(fd));
        } catch (ErrnoException e) {
            Libc.close(fd);
            throw e;
        }
    }

    @Override
    public TcpSocket connect(InetSocketAddress target, @Nullable InetAddress source, int typeOfService)
            throws ErrnoException {
        int fd = open(target.getAddress());
        try (Arena arena = Arena.ofConfined()) {
            tune(fd);
            setTypeOfService(fd, target.getAddress(), typeOfService);
            if (source != null) {
                bind(fd, new InetSocketAddress(source, 0));
            }
            MemorySegment to = SockAddr.encode(arena, target);
            int result = Libc.call("connect", fd, to.address(), SockAddr.BYTES);
            if (result != -Errno.EINPROGRESS) {
                Errno.check(result, "connect");
            }
            return new KernelSocket(fd, localAddress(fd), target);
        } catch (ErrnoException e) {
            Libc.close(fd);
            throw e;
        }
    }

    private static int open(InetAddress address) throws ErrnoException {
        return call("socket", SockAddr.family(address), SOCK_STREAM | FLAGS, 0);
    }

    private static void bind(int fd, InetSocketAddress address) throws ErrnoException {
        try (Arena arena = Arena.ofConfined()) {
            call("bind", fd, SockAddr.encode(arena, address).address(), SockAddr.BYTES);
        }
    }

    /** TCP keep-alive detects a vanished peer within two minutes, even if its controller has no NVMe keep-alive. */
    private static void tune(int fd) throws ErrnoException {
        set(fd, Option.TCP_NODELAY, 1);
        set(fd, Option.SO_KEEPALIVE, 1);
        set(fd, Option.TCP_KEEPIDLE, 60);
        set(fd, Option.TCP_KEEPINTVL, 10);
        set(fd, Option.TCP_KEEPCNT, 6);
    }

    private static void setTypeOfService(int fd, InetAddress address, int value) throws ErrnoException {
        if (value >= 0) {
            set(fd, address instanceof Inet6Address ? Option.IPV6_TCLASS : Option.IP_TOS, value);
        }
    }

    private static void set(int fd, Option option, int value) throws ErrnoException {
        try (Arena arena = Arena.ofConfined()) {
            long address = arena.allocateFrom(JAVA_INT, value).address();
            int result = Libc.call("setsockopt", fd, option.level, option.number, address, Integer.BYTES);
            Errno.check(result, option.name());
        }
    }

    private static InetSocketAddress localAddress(int fd) throws ErrnoException {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment local = SockAddr.allocate(arena);
            call("getsockname", fd, local.address(), addressLength(arena));
            return SockAddr.decode(local);
        }
    }

    /** A {@code socklen_t} that tells the kernel how much room an address has. */
    private static long addressLength(Arena arena) {
        return arena.allocateFrom(JAVA_INT, SockAddr.BYTES).address();
    }

    private static int call(String function, long... arguments) throws ErrnoException {
        return Errno.check(Libc.call(function, arguments), function);
    }

    private record Listening(int fd, InetSocketAddress address) implements ListeningSocket {
        @Override
        public @Nullable TcpSocket accept() throws ErrnoException {
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment remote = SockAddr.allocate(arena);
                int accepted = Libc.call("accept4", fd, remote.address(), addressLength(arena), FLAGS);
                if (accepted == -Errno.EAGAIN || accepted == -Errno.EINTR || accepted == -ECONNABORTED) {
                    return null;
                }
                Errno.check(accepted, "accept");
                try {
                    tune(accepted);
                    return new KernelSocket(accepted, localAddress(accepted), SockAddr.decode(remote));
                } catch (ErrnoException e) {
                    Libc.close(accepted);
                    throw e;
                }
            }
        }

        @Override
        public void close() {
            Libc.close(fd);
        }
    }
}
