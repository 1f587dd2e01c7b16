package io.nvmf4j.core.trace;

import io.nvmf4j.core.transport.Slot;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.TransportType;
import java.net.InetSocketAddress;

/** Records the capsules and notes of one queue's connection. Any thread may call it. */
final class QueueTrace {
    final TransportType transport;
    final InetSocketAddress host;
    final InetSocketAddress target;
    final int queueId;
    final int entries;

    /** The last section of the file that has a Connect for this queue. The trace's thread owns it. */
    long connectedInSection = -1;

    private final TraceRing ring;
    private volatile String names = "";
    private boolean ended;

    QueueTrace(
            TraceRing ring,
            TransportType transport,
            InetSocketAddress host,
            InetSocketAddress target,
            int queueId,
            int entries) {
        this.ring = ring;
        this.transport = transport;
        this.host = host;
        this.target = target;
        this.queueId = queueId;
        this.entries = entries;
    }

    void command(Slot slot) {
        ring.add(this, slot.command);
    }

    void response(Slot slot) {
        ring.add(this, slot.completion);
    }

    void note(String text) {
        ring.add(this, text);
    }

    /** Records only the first reason. Like {@link #hasEnded}, it is for the queue's own reactor. */
    void noteEnd(String text) {
        if (!ended) {
            ended = true;
            note(text);
        }
    }

    boolean hasEnded() {
        return ended;
    }

    /** Records the two NQNs if the slot holds a Connect with its data. A trace reads no other data. */
    void noteNames(Slot slot) {
        if (Fabrics.isConnect(slot.command) && slot.data.lengthBytes() == ConnectData.BYTES) {
            ConnectData data = ConnectData.readFrom(slot.data.slice());
            String seen = "host " + Text.quote(data.hostNqn()) + ", subsystem " + Text.quote(data.subsystemNqn());
            names = ", " + seen;
            note(seen);
        }
    }

    @Override
    public String toString() {
        return "queue " + queueId + " of "
                + new Endpoint(transport, Endpoint.hostOf(target.getAddress()), target.getPort()) + names;
    }
}
