package io.nvmf4j.tcp.socket;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.Arena;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/** Linux's sockets. Nothing is linked until the first is made. Thread-safe. */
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
    public ServerSocket listen(InetSocketAddress address) throws SocketFailure {
        Errno errno = new Errno();
        int fd = open(errno, address.getAddress());
        try (Arena arena = Arena.ofConfined()) {
            set(errno, fd, Option.SO_REUSEADDR, 1);
            if (address.getAddress() instanceof Inet6Address) {
                // Leaves the same port free for an IPv4 listener.
                set(errno, fd, Option.IPV6_V6ONLY, 1);
            }
            bind(errno, fd, new SocketAddress(arena).set(address.getAddress(), address.getPort()));
            check("listen", SocketCalls.listen(errno, fd, BACKLOG));
            return new Listening(fd, localAddress(errno, fd));
        } catch (SocketFailure e) {
            Libc.close(errno, fd);
            throw e;
        }
    }

    @Override
    public Socket connect(InetSocketAddress target, @Nullable InetAddress source, int typeOfService)
            throws SocketFailure {
        Errno errno = new Errno();
        int fd = open(errno, target.getAddress());
        try (Arena arena = Arena.ofConfined()) {
            tune(errno, fd);
            if (typeOfService >= 0) {
                Option option = target.getAddress() instanceof Inet6Address ? Option.IPV6_TCLASS : Option.IP_TOS;
                set(errno, fd, option, typeOfService);
            }
            if (source != null) {
                bind(errno, fd, new SocketAddress(arena).set(source, 0));
            }
            SocketAddress to = new SocketAddress(arena).set(target.getAddress(), target.getPort());
            int result = SocketCalls.connect(errno, fd, to.address(), SocketAddress.BYTES);
            if (result != -Errno.EINPROGRESS) {
                check("connect", result);
            }
            return new KernelSocket(fd, localAddress(errno, fd), target);
        } catch (SocketFailure e) {
            Libc.close(errno, fd);
            throw e;
        }
    }

    private static int open(Errno errno, InetAddress address) throws SocketFailure {
        return check("socket", SocketCalls.socket(errno, SocketAddress.family(address), SOCK_STREAM | FLAGS, 0));
    }

    private static void bind(Errno errno, int fd, SocketAddress address) throws SocketFailure {
        check("bind", SocketCalls.bind(errno, fd, address.address(), SocketAddress.BYTES));
    }

    /** The probes find, within two minutes, a vanished peer whose controller has no NVMe keep-alive. */
    private static void tune(Errno errno, int fd) throws SocketFailure {
        set(errno, fd, Option.TCP_NODELAY, 1);
        set(errno, fd, Option.SO_KEEPALIVE, 1);
        set(errno, fd, Option.TCP_KEEPIDLE, 60);
        set(errno, fd, Option.TCP_KEEPINTVL, 10);
        set(errno, fd, Option.TCP_KEEPCNT, 6);
    }

    private static void set(Errno errno, int fd, Option option, int value) throws SocketFailure {
        try (Arena arena = Arena.ofConfined()) {
            long address = arena.allocateFrom(JAVA_INT, value).address();
            check(
                    option.name(),
                    SocketCalls.setsockopt(errno, fd, option.level, option.number, address, Integer.BYTES));
        }
    }

    private static InetSocketAddress localAddress(Errno errno, int fd) throws SocketFailure {
        try (Arena arena = Arena.ofConfined()) {
            SocketAddress local = new SocketAddress(arena);
            check("getsockname", SocketCalls.getsockname(errno, fd, local.address(), local.lengthAddress()));
            return local.get();
        }
    }

    private static int check(String call, int result) throws SocketFailure {
        if (result < 0) {
            throw new SocketFailure(call, -result);
        }
        return result;
    }

    private static final class Listening implements ServerSocket {
        private final Errno errno = new Errno();
        private final int fd;
        private final InetSocketAddress address;
        private boolean closed;

        Listening(int fd, InetSocketAddress address) {
            this.fd = fd;
            this.address = address;
        }

        @Override
        public int fd() {
            return fd;
        }

        @Override
        public InetSocketAddress address() {
            return address;
        }

        @Override
        public @Nullable Socket accept() throws SocketFailure {
            try (Arena arena = Arena.ofConfined()) {
                SocketAddress remote = new SocketAddress(arena);
                int accepted = SocketCalls.accept4(errno, fd, remote.address(), remote.lengthAddress(), FLAGS);
                if (accepted == -Errno.EAGAIN || accepted == -Errno.EINTR || accepted == -ECONNABORTED) {
                    return null;
                }
                check("accept", accepted);
                try {
                    tune(errno, accepted);
                    return new KernelSocket(accepted, localAddress(errno, accepted), remote.get());
                } catch (SocketFailure e) {
                    Libc.close(errno, accepted);
                    throw e;
                }
            }
        }

        @Override
        public void close() {
            if (!closed) {
                closed = true;
                Libc.close(errno, fd);
            }
        }
    }
}
