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
 * Polls all NVMe/TCP queues of one reactor, whose thread owns it. It also holds the scratch buffers that they share.
 * The cost of a turn depends on the queues that have work, not on how many exist. The poller is removed with the
 * reactor's last queue.
 */
final class TcpPoller implements Poller {
    private static final int RECEIVE_BUFFER_BYTES = 256 * 1024;

    /** Up to this many queues are read without asking epoll which are readable, which saves a system call. */
    private static final int MAX_DIRECT = 2;

    /** Answering a few queues before reading more keeps their buffers in the cache, and their peers busy. */
    private static final int MAX_READS_PER_TURN = 4;

    final PduDigest crc = new PduDigest();
    final IoVector vector = new IoVector(IoVector.MAX_RANGES);
    final MemorySegment receiveBuffer = Arena.ofAuto().allocate(RECEIVE_BUFFER_BYTES, 64);

    private final Reactor reactor;
    private final List<TcpQueue> queues = new ArrayList<>();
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

    void add(TcpQueue queue) {
        queues.add(queue);
    }

    void remove(TcpQueue queue) {
        queues.remove(queue);
        if (queues.isEmpty()) {
            reactor.locals().remove(TcpPoller.class);
            reactor.remove(this);
        }
    }

    void countBlocked(int change) {
        blockedCount += change;
    }

    void addReadable(TcpQueue queue) {
        if (!queue.inReadable) {
            queue.inReadable = true;
            readable.add(queue);
        }
    }

    void addUnsent(TcpQueue queue) {
        if (!queue.inUnsent) {
            queue.inUnsent = true;
            unsent.add(queue);
        }
    }

    /** Handlers run in a poll, never in a flush, so that the work they queue on other pollers is flushed too. */
    void addReporting(TcpQueue queue) {
        if (!queue.inReporting) {
            queue.inReporting = true;
            reporting.add(queue);
            // This may be the flush of the last turn before a sleep.
            reactor.wake();
        }
    }

    @Override
    public int poll() {
        // Report first. The host may answer a response with a new command, which needs that response's slot.
        int work = report();
        if (readable.isEmpty() && !queues.isEmpty()) {
            if (queues.size() <= MAX_DIRECT && blockedCount == 0) {
                for (int i = 0; i < queues.size(); i++) {
                    work += receive(queues.get(i));
                }
            } else {
                work += reactor.selectNow();
            }
        }
        for (int i = 0; i < MAX_READS_PER_TURN && !readable.isEmpty(); i++) {
            TcpQueue queue = readable.remove();
            queue.inReadable = false;
            receive(queue);
            work++;
        }
        current = null;
        return work;
    }

    @Override
    public void flush() {
        TcpQueue outer = current;
        for (TcpQueue queue; (queue = unsent.poll()) != null; ) {
            queue.inUnsent = false;
            current = queue;
            queue.flush();
        }
        current = outer;
    }

    @Override
    public void fail(RuntimeException cause) {
        for (TcpQueue queue : current == null ? queues : List.of(current)) {
            queue.fail("internal error: " + cause, DisconnectKind.ERROR);
        }
        current = null;
    }

    private int report() {
        int count = 0;
        for (TcpQueue queue; (queue = reporting.poll()) != null; count++) {
            queue.inReporting = false;
            current = queue;
            queue.report();
        }
        return count;
    }

    private int receive(TcpQueue queue) {
        current = queue;
        return queue.receive() ? 1 : 0;
    }
}
