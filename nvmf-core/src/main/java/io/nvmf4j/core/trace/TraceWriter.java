package io.nvmf4j.core.trace;

import io.nvmf4j.core.trace.TraceRing.Entry;
import io.nvmf4j.core.trace.TraceRing.Kind;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.Fabrics;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Objects;

/** Turns a ring's records into a file's packets. The trace's thread owns it. */
final class TraceWriter {
    /** One record can need three blocks: a note of lost records, a synthetic Connect, and the record itself. */
    private static final int MAX_RECORD_BYTES = 3 * Pcapng.MAX_BLOCK_BYTES;

    private static final int NO_COMMAND_ID = 0xFFFF;

    private final TraceRing ring;
    private final TraceFile file;
    private final ByteBuffer block = ByteBuffer.allocateDirect(Pcapng.MAX_BLOCK_BYTES);
    private final Entry entry = new Entry(Arena.ofAuto().allocate(Command.BYTES));
    private final MemorySegment connect = Arena.ofAuto().allocate(Command.BYTES);
    private final Command command = new Command();
    private final long epochOffsetNanos = ChronoUnit.NANOS.between(Instant.EPOCH, Instant.now()) - System.nanoTime();
    private long section;

    TraceWriter(TraceRing ring, TraceFile file) {
        this.ring = ring;
        this.file = file;
    }

    /** Writes until the ring is empty. */
    void drain() throws IOException {
        while (ring.take(entry)) {
            if (file.roomBytes() < MAX_RECORD_BYTES) {
                file.beginSection();
                section++;
            }
            encode(Objects.requireNonNull(entry.queue), entry.nanoTime + epochOffsetNanos);
        }
        file.flush();
    }

    private void encode(QueueTrace queue, long epochNanos) throws IOException {
        long lost = ring.takeLost();
        if (lost != 0) {
            Pcapng.note(
                    block, queue, epochNanos, lost + " packets are missing, of any queue: the trace could not keep up");
            addBlock();
        }
        if (entry.kind == Kind.NOTE) {
            Pcapng.note(block, queue, epochNanos, Text.printable(entry.note));
            addBlock();
            return;
        }
        boolean isCommand = entry.kind == Kind.COMMAND;
        if (queue.connectedInSection != section) {
            queue.connectedInSection = section;
            if (!isCommand || !Fabrics.isConnect(command.readFrom(entry.capsule, 0))) {
                addSyntheticConnect(queue, epochNanos);
            }
        }
        Pcapng.capsule(block, queue, epochNanos, isCommand, entry.capsule, "");
        addBlock();
    }

    /** Wireshark needs a Connect to tell admin from I/O opcodes, and the real one may be in a dropped section. */
    private void addSyntheticConnect(QueueTrace queue, long epochNanos) throws IOException {
        Fabrics.connect(command, queue.queueId, queue.entries, 0, true)
                .id(NO_COMMAND_ID)
                .sgl(Sgl.TRANSPORT, 0)
                .writeTo(connect, 0);
        Pcapng.capsule(block, queue, epochNanos, true, connect, "not sent: it marks " + queue);
        addBlock();
    }

    private void addBlock() throws IOException {
        file.add(block.flip());
        block.clear();
    }
}
