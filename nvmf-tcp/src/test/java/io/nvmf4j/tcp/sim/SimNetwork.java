package io.nvmf4j.tcp.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.tcp.socket.ListeningSocket;
import io.nvmf4j.tcp.socket.Sockets;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.random.RandomGenerator;

/**
 * TCP in memory, for one thread. Nothing travels until {@link #step}, and all chance comes from the generator, so a run
 * replays exactly. Reactors that use its sockets need a {@link #newSelector}.
 */
public final class SimNetwork implements Sockets {
    /** What a selector can watch. Another simulated device joins the same selectors through {@link #open}. */
    public interface Descriptor {
        boolean isReadable();

        boolean isWritable();
    }

    private final RandomGenerator random;
    private final Map<Integer, Descriptor> descriptors = new HashMap<>();
    private final Map<InetSocketAddress, Server> servers = new HashMap<>();
    private final List<SimLink> links = new ArrayList<>();
    private final List<InetSocketAddress> blackHoles = new ArrayList<>();
    private int bufferBytes = 256 * 1024;
    private int fragmentBytes;
    private int nextFd = 3;
    private int nextPort = 32768;
    private int acceptErrno;
    private int acceptCalls;

    public SimNetwork(RandomGenerator random) {
        this.random = random;
    }

    /** How much each direction of a new link holds, on the way and unread together. */
    public SimNetwork bufferBytes(int bytes) {
        bufferBytes = bytes;
        return this;
    }

    /** Limits each send, receive and step to a random length of at most this. 0, as at first, sets no limit. */
    public SimNetwork fragmentBytes(int bytes) {
        fragmentBytes = bytes;
        return this;
    }

    /** Makes every accept fail with this error, until it is set to 0. */
    public void failAccepts(int errno) {
        acceptErrno = errno;
    }

    public int acceptCalls() {
        return acceptCalls;
    }

    /** While on, nothing travels on present or future links to this address, not even a refusal or a close. */
    public void blackHole(InetSocketAddress target, boolean on) {
        blackHoles.remove(target);
        if (on) {
            blackHoles.add(target);
        }
    }

    /** The links of which an end is still open, oldest first. */
    public List<SimLink> links() {
        return List.copyOf(links);
    }

    /** 0 when nothing has leaked. */
    public int openDescriptors() {
        return descriptors.size();
    }

    public Selector newSelector() {
        return new SimSelector(descriptors);
    }

    public int open(Descriptor descriptor) {
        descriptors.put(nextFd, descriptor);
        return nextFd++;
    }

    /** For another implementation of a selector. Null unless the descriptor is open. */
    public Descriptor descriptor(int fd) {
        return descriptors.get(fd);
    }

    public void close(int fd) {
        descriptors.remove(fd);
    }

    /** Moves connection attempts, bytes and closes along, and returns whether anything moved. */
    public boolean step() {
        boolean moved = false;
        for (SimLink link : links) {
            moved |= !blackHoles.contains(link.target()) && link.step();
        }
        links.removeIf(SimLink::isGone);
        return moved;
    }

    @Override
    public ListeningSocket listen(InetSocketAddress address, int typeOfService) throws ErrnoException {
        InetSocketAddress bound =
                address.getPort() == 0 ? new InetSocketAddress(address.getAddress(), nextPort++) : address;
        if (servers.containsKey(bound)) {
            throw new ErrnoException("bind", Errno.EADDRINUSE);
        }
        Server server = new Server(bound);
        servers.put(bound, server);
        return server;
    }

    @Override
    public TcpSocket connect(InetSocketAddress target, InetAddress source, int typeOfService) {
        InetSocketAddress local = new InetSocketAddress(source == null ? target.getAddress() : source, nextPort);
        nextPort = nextPort == 0xFFFF ? 32768 : nextPort + 1;
        SimLink link = new SimLink(this, local, target, bufferBytes);
        links.add(link);
        return link.client.open();
    }

    /** How many of these bytes move at once. Short lengths are as likely as long ones, to split headers often. */
    int fragment(long bytes) {
        int limit = fragmentBytes == 0 ? Integer.MAX_VALUE : 1 + random.nextInt(fragmentLimit());
        return (int) Math.min(bytes, limit);
    }

    /** Puts a link in its server's backlog, if there is a server. */
    boolean offer(SimLink link) {
        Server server = servers.get(link.target());
        for (Server other : servers.values()) {
            if (server == null
                    && other.address.getAddress().isAnyLocalAddress()
                    && other.address.getAddress().getClass()
                            == link.target().getAddress().getClass()
                    && other.address.getPort() == link.target().getPort()) {
                server = other;
            }
        }
        return server != null && server.backlog.add(link);
    }

    private int fragmentLimit() {
        return random.nextInt(4) == 0 ? Math.min(fragmentBytes, 16) : fragmentBytes;
    }

    private final class Server implements ListeningSocket, Descriptor {
        private final InetSocketAddress address;
        private final ArrayDeque<SimLink> backlog = new ArrayDeque<>();
        private final int fd = open(this);

        Server(InetSocketAddress address) {
            this.address = address;
        }

        @Override
        public int fd() {
            return fd;
        }

        @Override
        public InetSocketAddress address() {
            return address;
        }

        @Override
        public TcpSocket accept() throws ErrnoException {
            acceptCalls++;
            if (acceptErrno != 0) {
                throw new ErrnoException("accept", acceptErrno);
            }
            return backlog.isEmpty() ? null : backlog.remove().server.open();
        }

        @Override
        public void close() {
            servers.remove(address, this);
            SimNetwork.this.close(fd);
            while (!backlog.isEmpty()) {
                SimLink link = backlog.remove();
                link.server.abort();
                link.server.close();
            }
        }

        @Override
        public boolean isReadable() {
            return !backlog.isEmpty();
        }

        @Override
        public boolean isWritable() {
            return false;
        }
    }
}
