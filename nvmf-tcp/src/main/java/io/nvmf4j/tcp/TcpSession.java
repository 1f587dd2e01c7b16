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

/** The connections of one controller. The control reactor owns it. TCP needs no registration of memory. */
final class TcpSession implements HostSession {
    private static final Duration GATE_RETRY = Duration.ofMillis(1);

    private final Sockets sockets;
    private final Reactor control;
    private final Settings settings;
    private final List<Member> members = new ArrayList<>();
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
        members.removeIf(member -> member.ended);
        Member member = new Member(queue, owner, handler);
        InetAddress source = settings.source();
        if (closing != null) {
            member.onFailed(TcpHostQueue.SESSION_CLOSED);
        } else if (source != null
                && source instanceof Inet6Address != settings.target().getAddress() instanceof Inet6Address) {
            member.onFailed("the source address " + source.getHostAddress()
                    + " is of another IP version. Give a --host-traddr of the target's version, or none");
        } else {
            members.add(member);
            member.start();
        }
        return member.connected;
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
            List.copyOf(members).forEach(Member::cut);
            completeWhenVacant(closed);
        }
        return closed;
    }

    private void completeWhenVacant(CompletableFuture<Void> closed) {
        members.removeIf(member ->
                member.ended || member.link == null || member.link.gate().isVacant());
        if (members.isEmpty()) {
            closed.complete(null);
        } else {
            control.after(GATE_RETRY, () -> completeWhenVacant(closed));
        }
    }

    /** One connection, from its handshake until its queue is destroyed. */
    private final class Member {
        final CompletableFuture<Void> connected = new CompletableFuture<>();
        private final QueueSettings queueSettings;
        private final Reactor owner;
        private final HostQueue.Handler handler;
        private @Nullable HostHandshake handshake;
        private @Nullable HostLink link;
        private volatile boolean ended;

        /** The owner's alone. */
        private @Nullable TcpHostQueue queue;

        Member(QueueSettings queueSettings, Reactor owner, HostQueue.Handler handler) {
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
            handshake = new HostHandshake(control, socket, digests, timeout, this::onLinked, this::onFailed);
            handshake.start(timeout);
        }

        void cut() {
            if (link != null) {
                link.gate().shut();
                link.socket().abort();
                if (!ended) {
                    owner.execute(this::onCut);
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

        private void onLinked(HostLink made) {
            TcpHostQueue opened;
            try {
                opened = new TcpHostQueue(owner, made, queueSettings, handler, () -> ended = true);
            } catch (IOException e) {
                made.socket().close();
                onFailed(String.valueOf(e.getMessage()));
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

        private void onCut() {
            if (queue != null) {
                queue.lose(TcpHostQueue.SESSION_CLOSED);
            }
        }
    }
}
