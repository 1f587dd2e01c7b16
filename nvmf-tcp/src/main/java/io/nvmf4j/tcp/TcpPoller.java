package io.nvmf4j.tcp;

import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.tcp.socket.IoVector;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Steps all connections of one reactor, whose thread owns it, and lends them the buffers that they need only during a
 * call. A turn costs time for the connections that have work, not for those that exist. It lives while there are any.
 */
final class TcpPoller implements Poller {
    private static final int STAGING_BYTES = 256 * 1024;

    /** Up to this many connections are simply read, which saves the system call that asks which are readable. */
    private static final int MAX_DIRECT = 2;

    /** Answering a few connections before reading more keeps their buffers in the cache, and their peers busy. */
    private static final int MAX_READS_PER_TURN = 4;

    final PduDigest crc = new PduDigest();
    final IoVector vector = new IoVector(IoVector.MAX_RANGES);
    final MemorySegment staging = Arena.ofAuto().allocate(STAGING_BYTES, 64);

    private final Reactor reactor;
    private final List<TcpQueue> connections = new ArrayList<>();
    private final ArrayDeque<TcpQueue> readable = new ArrayDeque<>();
    private final ArrayDeque<TcpQueue> unsent = new ArrayDeque<>();
    private final ArrayDeque<TcpQueue> reporting = new ArrayDeque<>();
    private int blockedCount;
    private @Nullable TcpQueue current;

    private TcpPoller(Reactor reactor) {
        this.reactor = reactor;
    }

    static TcpPoller of(Reactor reactor) {
        if (reactor.locals().get(TcpPoller.class) instanceof TcpPoller existing) {
            return existing;
        }
        TcpPoller poller = new TcpPoller(reactor);
        reactor.locals().put(TcpPoller.class, poller);
        reactor.add(Stage.NETWORK, poller);
        return poller;
    }

    void add(TcpQueue connection) {
        connections.add(connection);
    }

    void remove(TcpQueue connection) {
        connections.remove(connection);
        if (connections.isEmpty()) {
            reactor.locals().remove(TcpPoller.class);
            reactor.remove(this);
        }
    }

    void countBlocked(int change) {
        blockedCount += change;
    }

    void addReadable(TcpQueue connection) {
        if (!connection.inReadable) {
            connection.inReadable = true;
            readable.add(connection);
        }
    }

    void addUnsent(TcpQueue connection) {
        if (!connection.inUnsent) {
            connection.inUnsent = true;
            unsent.add(connection);
        }
    }

    /** Handlers run in a poll, never in a flush, so that what they gather for other pollers is flushed too. */
    void addReporting(TcpQueue connection) {
        if (!connection.inReporting) {
            connection.inReporting = true;
            reporting.add(connection);
            // This may be the flush of the last turn before a sleep.
            reactor.wake();
        }
    }

    @Override
    public int poll() {
        // First, since a slot whose response has left must be free for the command that the response brings on.
        int work = report();
        if (readable.isEmpty() && !connections.isEmpty()) {
            if (connections.size() <= MAX_DIRECT && blockedCount == 0) {
                for (int i = 0; i < connections.size(); i++) {
                    work += receive(connections.get(i));
                }
            } else {
                work += reactor.selectNow();
            }
        }
        for (int i = 0; i < MAX_READS_PER_TURN && !readable.isEmpty(); i++) {
            TcpQueue connection = readable.remove();
            connection.inReadable = false;
            receive(connection);
            work++;
        }
        current = null;
        return work;
    }

    @Override
    public void flush() {
        TcpQueue outer = current;
        for (TcpQueue connection; (connection = unsent.poll()) != null; ) {
            connection.inUnsent = false;
            current = connection;
            connection.flush();
        }
        current = outer;
    }

    @Override
    public void fail(RuntimeException cause) {
        for (TcpQueue connection : current == null ? connections : List.of(current)) {
            connection.lose("internal error: " + cause, DisconnectKind.ERROR);
        }
        current = null;
    }

    private int report() {
        int count = 0;
        for (TcpQueue connection; (connection = reporting.poll()) != null; count++) {
            connection.inReporting = false;
            current = connection;
            connection.report();
        }
        return count;
    }

    private int receive(TcpQueue connection) {
        current = connection;
        return connection.receive() ? 1 : 0;
    }
}
