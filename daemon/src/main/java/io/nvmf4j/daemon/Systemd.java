package io.nvmf4j.daemon;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;

/** The sd_notify protocol. It needs a Unix datagram socket, which the JDK lacks. Any thread may call it. */
final class Systemd {
    private static final short AF_UNIX = 1;
    private static final int SOCK_DGRAM = 2;
    private static final int PATH_OFFSET = 2;
    private static final int MAX_PATH_BYTES = 108;

    private Systemd() {}

    /** Does nothing without a service manager. A failure is a warning, since the target works all the same. */
    static void announce(String socket, String state) {
        if (socket.isEmpty()) {
            return;
        }
        try {
            send(socket, state);
        } catch (IOException e) {
            System.getLogger(Systemd.class.getName())
                    .log(Level.WARNING, "cannot notify NOTIFY_SOCKET " + Text.quote(socket) + ": " + e.getMessage());
        }
    }

    private static void send(String socket, String state) throws IOException {
        byte[] name = socket.getBytes(UTF_8);
        if (name[0] != '/' && name[0] != '@' || name.length > MAX_PATH_BYTES) {
            throw new IOException("it must be an absolute path or an @name, of at most " + MAX_PATH_BYTES + " bytes");
        }
        if (name[0] == '@') {
            name[0] = 0; // an abstract name, which the address's length ends
        }
        Errno errno = new Errno();
        int fd = Errno.check(Calls.socket(errno), "socket");
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment address = arena.allocate(PATH_OFFSET + name.length, Short.BYTES);
            address.set(JAVA_SHORT, 0, AF_UNIX);
            MemorySegment.copy(name, 0, address, JAVA_BYTE, PATH_OFFSET, name.length);
            MemorySegment message = arena.allocateFrom(JAVA_BYTE, state.getBytes(UTF_8));
            int sent;
            do {
                sent = Calls.sendTo(errno, fd, message, address);
            } while (sent == -Errno.EINTR);
            Errno.check(sent, "sendto");
        } finally {
            Libc.close(fd);
        }
    }

    /** Apart, so that nothing is linked without a service manager. */
    private static final class Calls {
        private static final MethodHandle SOCKET =
                Libc.link("socket", FunctionDescriptor.of(JAVA_INT, JAVA_INT, JAVA_INT, JAVA_INT), Errno.CAPTURE);
        private static final MethodHandle SENDTO = Libc.link(
                "sendto",
                FunctionDescriptor.of(JAVA_LONG, JAVA_INT, ADDRESS, JAVA_LONG, JAVA_INT, ADDRESS, JAVA_INT),
                Errno.CAPTURE);

        static int socket(Errno errno) {
            try {
                return errno.fold(
                        (int) SOCKET.invokeExact(errno.state(), (int) AF_UNIX, SOCK_DGRAM | Libc.O_CLOEXEC, 0));
            } catch (Throwable e) {
                throw Libc.unexpected(e);
            }
        }

        static int sendTo(Errno errno, int fd, MemorySegment message, MemorySegment address) {
            try {
                return (int) errno.fold((long) SENDTO.invokeExact(
                        errno.state(), fd, message, message.byteSize(), 0, address, (int) address.byteSize()));
            } catch (Throwable e) {
                throw Libc.unexpected(e);
            }
        }
    }
}
