package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.NQN;

import java.io.Closeable;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.URI;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicLong;

/** A link on loopback between a host and a TCP listener, which a test can cut, silence or point elsewhere. */
final class Relay implements Closeable {
    enum Mode {
        UP,

        /** Ends every connection, and each new one. */
        DOWN,

        /** Swallows everything, and tells neither end. */
        SILENT
    }

    /** What went towards the target. */
    final AtomicLong sentBytes = new AtomicLong();

    private final ServerSocket server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();
    private final List<Socket> unaware = new CopyOnWriteArrayList<>();
    private volatile int targetPort;
    private volatile Mode mode = Mode.UP;

    Relay(URI listener) throws IOException {
        pointAt(listener);
        Thread.ofVirtual().start(this::accept);
    }

    URI uri() {
        return URI.create("nvme+tcp://127.0.0.1:" + server.getLocalPort() + "/" + NQN);
    }

    void pointAt(URI listener) {
        targetPort = listener.getPort();
    }

    /** A connection that has lost bytes cannot go on, so only silence keeps the existing ones. */
    void set(Mode next) {
        mode = next;
        if (next != Mode.SILENT) {
            sockets.forEach(this::end);
        }
    }

    /** Ends the connections once. */
    void cut() {
        set(Mode.UP);
    }

    /** Ends the connections for the host alone, so that the target believes in them still. */
    void cutUnnoticed(Mode next) {
        mode = next;
        List<Socket> existing = List.copyOf(sockets);
        existing.stream()
                .filter(socket -> socket.getLocalPort() != server.getLocalPort())
                .forEach(unaware::add);
        existing.stream().filter(socket -> !unaware.contains(socket)).forEach(this::end);
    }

    @Override
    public void close() throws IOException {
        server.close();
        unaware.clear();
        set(Mode.DOWN);
    }

    private void accept() {
        while (!server.isClosed()) {
            Socket host = null;
            try {
                host = server.accept();
                sockets.add(host);
                if (mode == Mode.DOWN) {
                    end(host);
                } else {
                    join(host, new Socket(server.getInetAddress(), targetPort));
                }
            } catch (IOException e) {
                end(host);
            }
        }
    }

    private void join(Socket host, Socket target) {
        sockets.add(target);
        Thread.ofVirtual().start(() -> pump(host, target, sentBytes));
        Thread.ofVirtual().start(() -> pump(target, host, new AtomicLong()));
    }

    private void pump(Socket from, Socket to, AtomicLong counter) {
        byte[] bytes = new byte[1 << 16];
        try {
            to.setTcpNoDelay(true);
            for (int count; (count = from.getInputStream().read(bytes)) > 0; ) {
                if (mode == Mode.UP) {
                    counter.addAndGet(count);
                    to.getOutputStream().write(bytes, 0, count);
                }
            }
        } catch (IOException e) {
            end(from);
        }
        if (mode != Mode.SILENT) {
            end(from);
            end(to);
        }
    }

    private void end(Socket socket) {
        if (unaware.contains(socket)) {
            return;
        }
        try (socket) {
            sockets.remove(socket);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
