package io.nvmf4j.tcp;

import io.nvmf4j.core.machine.IpRoute;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.os.SockAddr;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.HostQueue;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.HostSlot;
import io.nvmf4j.tcp.socket.Sockets;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** The connections of one association. The control reactor owns it. TCP needs no memory registration. */
final class TcpSession implements HostSession {
    private static final Duration IDLE_CHECK_PERIOD = Duration.ofMillis(1);

    final Reactor control;
    final Settings settings;
    private final Sockets sockets;
    private final List<HostHandshake> handshakes = new ArrayList<>();
    private final List<TcpHostQueue> queues = new ArrayList<>();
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
        handshakes.removeIf(handshake -> handshake.connected.isDone());
        queues.removeIf(TcpHostQueue::isDestroyed);
        try {
            HostHandshake handshake = new HostHandshake(this, openSocket(), queue, owner, handler);
            handshakes.add(handshake);
            handshake.start();
            return handshake.connected;
        } catch (IOException e) {
            return CompletableFuture.failedFuture(connectFailure(e));
        }
    }

    @Override
    public CompletableFuture<Void> register(Region region) {
        return CompletableFuture.completedFuture(null);
    }

    @Override
    public CompletableFuture<Void> registerReadOnly(Region region) {
        return register(region); // A queue takes data only for a command that reads.
    }

    @Override
    public CompletableFuture<Void> unregister(Region region) {
        return CompletableFuture.completedFuture(null);
    }

    @Override
    public void watchPort(PortListener listener) {}

    @Override
    public CompletableFuture<Void> close() {
        CompletableFuture<Void> closed = closing;
        if (closed == null) {
            closed = new CompletableFuture<>();
            closing = closed;
            queues.forEach(TcpHostQueue::abort);
            List.copyOf(handshakes).forEach(handshake -> handshake.fail(TcpHostQueue.SESSION_CLOSED));
            completeWhenIdle(closed);
        }
        return closed;
    }

    void onOpened(TcpHostQueue queue) {
        queues.add(queue);
    }

    IOException connectFailure(IOException reason) {
        return new IOException(
                "cannot connect to " + TcpErrors.address(settings.target()) + ": " + reason.getMessage(), reason);
    }

    private TcpSocket openSocket() throws IOException {
        InetAddress source = settings.source();
        if (closing != null) {
            throw new IOException(TcpHostQueue.SESSION_CLOSED);
        } else if (source != null
                && SockAddr.family(source) != SockAddr.family(settings.target().getAddress())) {
            throw new IOException("the source address " + source.getHostAddress()
                    + " is of another IP version. Give a --host-traddr of the target's version, or none");
        }
        try {
            return sockets.connect(settings.target(), source, settings.typeOfService());
        } catch (ErrnoException e) {
            throw source != null && e.errno() == Errno.EADDRNOTAVAIL
                    ? IpRoute.notLocal(source).failure(e)
                    : TcpErrors.connectFailure(e.errno());
        }
    }

    /** An owner may be in the middle of a copy to or from the host's buffers, so this waits until none is. */
    private void completeWhenIdle(CompletableFuture<Void> closed) {
        queues.removeIf(queue -> !queue.isAccessingBuffers());
        if (queues.isEmpty()) {
            closed.complete(null);
        } else {
            control.after(IDLE_CHECK_PERIOD, () -> completeWhenIdle(closed));
        }
    }
}
