package io.nvmf4j.tcp.socket;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.invoke.MethodHandle;

/** The C library's socket calls, in the manner of {@link Libc}: a failure is the negated error number. */
final class SocketCalls {
    private static final MethodHandle SOCKET =
            Libc.link("socket", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle BIND =
            Libc.link("bind", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle LISTEN =
            Libc.link("listen", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle ACCEPT4 = Libc.link(
            "accept4", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle CONNECT =
            Libc.link("connect", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle GETSOCKNAME =
            Libc.link("getsockname", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG), Errno.CAPTURE);
    private static final MethodHandle SETSOCKOPT = Libc.link(
            "setsockopt",
            FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_INT),
            Errno.CAPTURE);
    private static final MethodHandle SHUTDOWN =
            Libc.link("shutdown", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle IOCTL = Libc.link(
            "ioctl",
            FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_LONG, JAVA_LONG),
            Errno.CAPTURE,
            Linker.Option.firstVariadicArg(2));
    private static final MethodHandle RECV = Libc.link(
            "recv", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle RECVMSG =
            Libc.link("recvmsg", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_INT), Errno.CAPTURE);
    private static final MethodHandle SENDMSG =
            Libc.link("sendmsg", FunctionDescriptor.of(JAVA_LONG, JAVA_INT, JAVA_LONG, JAVA_INT), Errno.CAPTURE);

    private SocketCalls() {}

    static int socket(Errno errno, int domain, int type, int protocol) {
        try {
            return errno.fold((int) SOCKET.invokeExact(errno.state(), domain, type, protocol));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int bind(Errno errno, int fd, long address, int lengthBytes) {
        try {
            return errno.fold((int) BIND.invokeExact(errno.state(), fd, address, lengthBytes));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int listen(Errno errno, int fd, int backlog) {
        try {
            return errno.fold((int) LISTEN.invokeExact(errno.state(), fd, backlog));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int accept4(Errno errno, int fd, long address, long length, int flags) {
        try {
            return errno.fold((int) ACCEPT4.invokeExact(errno.state(), fd, address, length, flags));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int connect(Errno errno, int fd, long address, int lengthBytes) {
        try {
            return errno.fold((int) CONNECT.invokeExact(errno.state(), fd, address, lengthBytes));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int getsockname(Errno errno, int fd, long address, long length) {
        try {
            return errno.fold((int) GETSOCKNAME.invokeExact(errno.state(), fd, address, length));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int setsockopt(Errno errno, int fd, int level, int name, long value, int lengthBytes) {
        try {
            return errno.fold((int) SETSOCKOPT.invokeExact(errno.state(), fd, level, name, value, lengthBytes));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int shutdown(Errno errno, int fd, int how) {
        try {
            return errno.fold((int) SHUTDOWN.invokeExact(errno.state(), fd, how));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static int ioctl(Errno errno, int fd, long request, long argument) {
        try {
            return errno.fold((int) IOCTL.invokeExact(errno.state(), fd, request, argument));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static long recv(Errno errno, int fd, long address, long lengthBytes, int flags) {
        try {
            return errno.fold((long) RECV.invokeExact(errno.state(), fd, address, lengthBytes, flags));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static long recvmsg(Errno errno, int fd, long message, int flags) {
        try {
            return errno.fold((long) RECVMSG.invokeExact(errno.state(), fd, message, flags));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }

    static long sendmsg(Errno errno, int fd, long message, int flags) {
        try {
            return errno.fold((long) SENDMSG.invokeExact(errno.state(), fd, message, flags));
        } catch (Throwable e) {
            throw Libc.unexpected(e);
        }
    }
}
