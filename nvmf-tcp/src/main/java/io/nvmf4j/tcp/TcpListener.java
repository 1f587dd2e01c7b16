package io.nvmf4j.tcp;

import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.tcp.socket.ListeningSocket;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.SequencedSet;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Accepts connections, and runs their handshakes until the first capsule arrives. The control reactor owns it. */
final class TcpListener implements TransportListener {
    /** At this limit the oldest handshake is dropped, not the newest, so that silent peers cannot lock out a host. */
    static final int MAX_HALF_OPEN = 1024;

    /** After a failed accept the socket stays readable, so the listener pauses this long instead of spinning. */
    static final Duration ACCEPT_PAUSE = Duration.ofMillis(100);

    private static final System.Logger LOG = System.getLogger(TcpListener.class.getName());
    private static final int MAX_ACCEPTS_PER_TURN = 64;

    final Reactor control;
    final Acceptor acceptor;
    final PduDigest crc = new PduDigest();
    private final QuietLog failures;
    private final ListeningSocket server;
    private final Timer pause;
    private final SequencedSet<TargetHandshake> halfOpen = new LinkedHashSet<>();
    private Selector.@Nullable Watch watch;
    private boolean stopped;

    TcpListener(Reactor control, ListeningSocket server, Acceptor acceptor) {
        this.control = control;
        this.failures = new QuietLog(LOG::log, control.clock());
        this.server = server;
        this.acceptor = acceptor;
        pause = control.timer(() -> setAccepting(true));
    }

    void start() {
        if (stopped) {
            return;
        }
        try {
            watch = control.watch(server.fd(), (readable, writable) -> accept());
        } catch (IOException e) {
            acceptor.onListenerLost(String.valueOf(e.getMessage()));
        }
    }

    void forget(TargetHandshake handshake) {
        halfOpen.remove(handshake);
    }

    @Override
    public InetSocketAddress address() {
        return server.address();
    }

    @Override
    public void stopAccepting() {
        if (stopped) {
            return;
        }
        stopped = true;
        pause.cancel();
        if (watch != null) {
            watch.cancel();
        }
        server.close();
        List.copyOf(halfOpen).forEach(handshake -> handshake.fail("the listener is closing"));
    }

    @Override
    public CompletableFuture<Void> close() {
        stopAccepting();
        return CompletableFuture.completedFuture(null);
    }

    private void accept() {
        try {
            TcpSocket socket;
            for (int i = 0; i < MAX_ACCEPTS_PER_TURN && !stopped && (socket = server.accept()) != null; i++) {
                if (halfOpen.size() == MAX_HALF_OPEN) {
                    halfOpen.getFirst().fail("it was the oldest of " + MAX_HALF_OPEN + " unfinished handshakes");
                }
                TargetHandshake handshake = new TargetHandshake(this, socket);
                halfOpen.add(handshake);
                handshake.start();
            }
        } catch (ErrnoException e) {
            setAccepting(false);
            pause.start(ACCEPT_PAUSE);
            failures.problem("cannot accept connections on " + TcpErrors.address(address()) + ": "
                    + TcpErrors.anyFailure(e.errno()));
        }
    }

    private void setAccepting(boolean accepting) {
        if (watch != null) {
            watch.interest(accepting, false);
        }
    }
}
