package io.nvmf4j.tcp;

import io.nvmf4j.core.machine.IpRoute;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.HostSlot;
import io.nvmf4j.proto.TcpPdu;
import io.nvmf4j.tcp.socket.Sockets;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.net.Inet6Address;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The connections of one association. The control reactor owns it. TCP needs no memory registration. */
final class TcpSession implements HostSession {
    private static final Duration IDLE_CHECK_PERIOD = Duration.ofMillis(1);

    private final Sockets sockets;
    private final Reactor control;
    private final Settings settings;
    private final List<Connection> connections = new ArrayList<>();
    private @Nullable CompletableFuture<Void> closing;

    TcpSession(Sockets sockets, Reactor control, Settings settings) {
        this.sockets = sockets;
        this.control = control;
        this.settings = settings;
    }

    @Override
    public CompletableFuture<Void> connect(QueueSettings queue, Reactor owner, HostQueue.Handler handler) {
        if (queue.entries() < 2 || queue.entries() - 1 > HostSlot.MAX_SLOTS) {
            throw new IllegalArgumentException("a queue of " + queue.entries() + " entries");
        }
        connections.removeIf(connection -> connection.ended);
        Connection connection = new Connection(queue, owner, handler);
        InetAddress source = settings.source();
        if (closing != null) {
            connection.onFailed(TcpHostQueue.SESSION_CLOSED);
        } else if (source != null
                && source instanceof Inet6Address != settings.target().getAddress() instanceof Inet6Address) {
            connection.onFailed("the source address " + source.getHostAddress()
                    + " is of another IP version. Give a --host-traddr of the target's version, or none");
        } else {
            connections.add(connection);
            connection.start();
        }
        return connection.connected;
    }

    @Override
    public CompletableFuture<Void> register(Region region) {
        return CompletableFuture.completedFuture(null);
    }

    @Override
    public CompletableFuture<Void> unregister(Region region) {
        return CompletableFuture.completedFuture(null);
    }

    @Override
    public CompletableFuture<Void> close() {
        CompletableFuture<Void> closed = closing;
        if (closed == null) {
            closed = new CompletableFuture<>();
            closing = closed;
            List.copyOf(connections).forEach(Connection::abort);
            completeWhenIdle(closed);
        }
        return closed;
    }

    private void completeWhenIdle(CompletableFuture<Void> closed) {
        connections.removeIf(connection -> connection.ended
                || connection.link == null
                || connection.link.guard().isIdle());
        if (connections.isEmpty()) {
            closed.complete(null);
        } else {
            control.after(IDLE_CHECK_PERIOD, () -> completeWhenIdle(closed));
        }
    }

    /** One connection, from its handshake until its queue is destroyed. */
    private final class Connection {
        final CompletableFuture<Void> connected = new CompletableFuture<>();
        private final QueueSettings queueSettings;
        private final Reactor owner;
        private final HostQueue.Handler handler;
        private @Nullable HostHandshake handshake;
        private @Nullable InitializedConnection link;
        private volatile boolean ended;

        /** Only the queue's owner accesses this. */
        private @Nullable TcpHostQueue queue;

        Connection(QueueSettings queueSettings, Reactor owner, HostQueue.Handler handler) {
            this.queueSettings = queueSettings;
            this.owner = owner;
            this.handler = handler;
        }

        void start() {
            InetAddress source = settings.source();
            TcpSocket socket;
            try {
                socket = sockets.connect(settings.target(), source, settings.typeOfService());
            } catch (ErrnoException e) {
                onFailed(
                        source != null && e.errno() == Errno.EADDRNOTAVAIL
                                ? IpRoute.notLocal(source).failure(e)
                                : TcpErrors.connectFailure(e.errno()));
                return;
            }
            int digests = (settings.headerDigest() ? TcpPdu.HEADER_DIGEST : 0)
                    | (settings.dataDigest() ? TcpPdu.DATA_DIGEST : 0);
            Duration timeout = queueSettings.timeout();
            handshake = new HostHandshake(control, socket, digests, timeout, this::onInitialized, this::onFailed);
            handshake.start(timeout);
        }

        void abort() {
            if (link != null) {
                link.guard().revoke();
                link.socket().abort();
                if (!ended) {
                    owner.execute(this::onAborted);
                }
            } else if (handshake != null) {
                handshake.fail(TcpHostQueue.SESSION_CLOSED);
            }
        }

        private void onFailed(String reason) {
            onFailed(new IOException(reason));
        }

        private void onFailed(IOException reason) {
            ended = true;
            connected.completeExceptionally(new IOException(
                    "cannot connect to " + TcpErrors.address(settings.target()) + ": " + reason.getMessage(), reason));
        }

        private void onInitialized(InitializedConnection made) {
            TcpHostQueue opened;
            try {
                opened = new TcpHostQueue(owner, made, queueSettings, handler, () -> ended = true);
            } catch (IOException e) {
                made.socket().close();
                onFailed(e);
                return;
            }
            link = made;
            owner.execute(() -> {
                queue = opened;
                opened.attach();
                handler.onOpened(opened);
            });
            connected.complete(null);
        }

        private void onAborted() {
            if (queue != null) {
                queue.fail(TcpHostQueue.SESSION_CLOSED);
            }
        }
    }
}
