package io.nvmf4j.daemon;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.Libc;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Sends sd_notify messages. That takes a Unix datagram socket, which the JDK lacks. Any thread may call it. */
final class Systemd {
    private static final short AF_UNIX = 1;
    private static final int SOCK_DGRAM = 2;
    private static final int PATH_OFFSET = 2;
    private static final int MAX_PATH_BYTES = 108;

    private Systemd() {}

    /** Does nothing if the socket's name is empty. A failure is a warning, since the target works all the same. */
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
            name[0] = 0; // An abstract socket name. The address's length marks its end.
        }
        int fd = Errno.check(Libc.call("socket", AF_UNIX, SOCK_DGRAM | Libc.O_CLOEXEC, 0), "socket");
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment address = arena.allocate(PATH_OFFSET + name.length, Short.BYTES);
            address.set(JAVA_SHORT, 0, AF_UNIX);
            MemorySegment.copy(name, 0, address, JAVA_BYTE, PATH_OFFSET, name.length);
            MemorySegment message = arena.allocateFrom(JAVA_BYTE, state.getBytes(UTF_8));
            int sent;
            do {
                sent = (int) Libc.callLong(
                        "sendto", fd, message.address(), message.byteSize(), 0, address.address(), address.byteSize());
            } while (sent == -Errno.EINTR);
            Errno.check(sent, "sendto");
        } finally {
            Libc.call("close", fd);
        }
    }
}
