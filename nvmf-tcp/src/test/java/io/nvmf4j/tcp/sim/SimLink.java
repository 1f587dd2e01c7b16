package io.nvmf4j.tcp.sim;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.tcp.socket.IoVector;
import io.nvmf4j.tcp.socket.TcpSocket;
import java.net.InetSocketAddress;

/** One simulated connection, and the faults that can befall it. */
public final class SimLink {
    final End client;
    final End server;

    private final SimNetwork network;
    private boolean attempted;

    SimLink(SimNetwork network, InetSocketAddress source, InetSocketAddress target, int bufferBytes) {
        this.network = network;
        SimPipe toTarget = new SimPipe(bufferBytes);
        SimPipe toHost = new SimPipe(bufferBytes);
        client = new End(source, target, toHost, toTarget);
        server = new End(target, source, toTarget, toHost);
    }

    public InetSocketAddress target() {
        return server.local;
    }

    public SimPipe toTarget() {
        return client.output;
    }

    public SimPipe toHost() {
        return client.input;
    }

    /** Resets both ends at once. What has arrived can still be read, and the rest is lost. */
    public void cut() {
        client.reset(Errno.ECONNRESET);
        server.reset(Errno.ECONNRESET);
    }

    /** Resets the host's end alone, as a middlebox can. What the host has sent still arrives. */
    public void cutAtHost() {
        client.abort();
    }

    /** While on, nothing is delivered in either direction, not even a close. */
    public void blackHole(boolean on) {
        toTarget().hold(on);
        toHost().hold(on);
    }

    boolean isGone() {
        return client.closed && server.closed;
    }

    boolean step() {
        if (!attempted) {
            attempted = true;
            if (client.closed || !network.offer(this)) {
                client.reset(Errno.ECONNREFUSED);
                server.closed = true;
            }
            return true;
        }
        boolean sent = toTarget().step(network);
        boolean answered = toHost().step(network);
        return sent || answered;
    }

    final class End implements TcpSocket, SimNetwork.Descriptor {
        private final InetSocketAddress local;
        private final InetSocketAddress remote;
        private final SimPipe input;
        private final SimPipe output;
        private int fd = -1;
        private int error;
        private boolean closed;

        End(InetSocketAddress local, InetSocketAddress remote, SimPipe input, SimPipe output) {
            this.local = local;
            this.remote = remote;
            this.input = input;
            this.output = output;
        }

        End open() {
            fd = network.open(this);
            return this;
        }

        @Override
        public int fd() {
            return fd;
        }

        @Override
        public InetSocketAddress local() {
            return local;
        }

        @Override
        public InetSocketAddress remote() {
            return remote;
        }

        @Override
        public long receive(IoVector into) {
            checkOpen();
            if (input.readableBytes() > 0) {
                return input.read(into, network.fragment(input.readableBytes()));
            }
            return error != 0 ? -error : input.hasEnded() ? 0 : -Errno.EAGAIN;
        }

        @Override
        public long send(IoVector from) {
            checkOpen();
            if (error != 0 || input.hasEnded()) {
                return error != 0 ? -error : -Errno.EPIPE;
            }
            return isWritable() ? output.write(from, network.fragment(output.roomBytes())) : -Errno.EAGAIN;
        }

        /**
         * Bytes in the pipe count as already on the wire, so they may still arrive. That is the harder case for
         * fencing.
         */
        @Override
        public void abort() {
            error = Errno.ECONNRESET;
            output.end();
        }

        @Override
        public void close() {
            closed = true;
            output.end();
            network.close(fd);
        }

        @Override
        public boolean isReadable() {
            return input.readableBytes() > 0 || input.hasEnded() || error != 0;
        }

        @Override
        public boolean isWritable() {
            return attempted && output.roomBytes() > 0 || input.hasEnded() || error != 0;
        }

        private void reset(int errno) {
            error = errno;
            output.dropUnarrived();
        }

        private void checkOpen() {
            if (closed) {
                throw new AssertionError("a closed socket was used");
            }
        }
    }
}
