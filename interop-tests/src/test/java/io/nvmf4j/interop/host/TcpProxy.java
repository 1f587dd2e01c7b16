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

/**
 * A proxy on loopback between a host and a TCP listener. A test can abort its connections, make it drop all data, or
 * change its destination.
 */
final class TcpProxy implements Closeable {
    enum Mode {
        UP,

        /** Ends every connection, and each new one. */
        DOWN,

        /** Drops all data, but keeps the connections open. */
        SILENT
    }

    /** The bytes forwarded to the target. */
    final AtomicLong sentBytes = new AtomicLong();

    private final ServerSocket server = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
    private final List<Socket> sockets = new CopyOnWriteArrayList<>();
    private final List<Socket> halfOpen = new CopyOnWriteArrayList<>();
    private volatile int targetPort;
    private volatile Mode mode = Mode.UP;

    TcpProxy(URI listener) throws IOException {
        forwardTo(listener);
        Thread.ofVirtual().start(this::accept);
    }

    URI uri() {
        return URI.create("nvme+tcp://127.0.0.1:" + server.getLocalPort() + "/" + NQN);
    }

    void forwardTo(URI listener) {
        targetPort = listener.getPort();
    }

    /** Sets the mode. Every mode but SILENT aborts the existing connections, since they may have lost bytes. */
    void set(Mode next) {
        mode = next;
        if (next != Mode.SILENT) {
            sockets.forEach(this::end);
        }
    }

    /** Aborts the existing connections, and accepts new ones. */
    void abort() {
        set(Mode.UP);
    }

    /** Closes only the host's side of each connection, so that the target still sees it as open. */
    void abortHostSide(Mode next) {
        mode = next;
        List<Socket> existing = List.copyOf(sockets);
        existing.stream()
                .filter(socket -> socket.getLocalPort() != server.getLocalPort())
                .forEach(halfOpen::add);
        existing.stream().filter(socket -> !halfOpen.contains(socket)).forEach(this::end);
    }

    @Override
    public void close() throws IOException {
        server.close();
        halfOpen.clear();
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
        Thread.ofVirtual().start(() -> forward(host, target, sentBytes));
        Thread.ofVirtual().start(() -> forward(target, host, new AtomicLong()));
    }

    private void forward(Socket from, Socket to, AtomicLong counter) {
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
        if (halfOpen.contains(socket)) {
            return;
        }
        try (socket) {
            sockets.remove(socket);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
