package io.nvmf4j.tcp.sim;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.tcp.socket.IoVector;
import java.lang.foreign.MemorySegment;

/** One direction of a link: a bounded ring of bytes that are written, then arrive, and then are read. */
public final class SimPipe {
    private final byte[] ring;
    private long writtenBytes;
    private long arrivedBytes;
    private long readBytes;
    private long flipAtBit = -1;
    private boolean held;
    private boolean endWritten;
    private boolean endArrived;

    SimPipe(int capacityBytes) {
        ring = new byte[capacityBytes];
    }

    public long writtenBytes() {
        return writtenBytes;
    }

    /** Flips the bit that is this far past all that has arrived so far, when it travels. */
    public void flipBit(long bitsAhead) {
        flipAtBit = arrivedBytes * Byte.SIZE + bitsAhead;
    }

    /** While held nothing arrives, and the writer soon finds the pipe full. Nothing is lost. */
    public void hold(boolean on) {
        held = on;
    }

    long roomBytes() {
        return ring.length - (writtenBytes - readBytes);
    }

    long readableBytes() {
        return arrivedBytes - readBytes;
    }

    boolean hasEnded() {
        return endArrived;
    }

    void end() {
        endWritten = true;
    }

    void dropUnarrived() {
        writtenBytes = arrivedBytes;
    }

    boolean step(SimNetwork network) {
        if (held) {
            return false;
        }
        if (arrivedBytes == writtenBytes) {
            boolean arrives = endWritten && !endArrived;
            endArrived = endWritten;
            return arrives;
        }
        arrivedBytes += network.fragment(writtenBytes - arrivedBytes);
        if (flipAtBit >= 0 && flipAtBit / Byte.SIZE < arrivedBytes) {
            ring[(int) (flipAtBit / Byte.SIZE % ring.length)] ^= (byte) (1 << (int) (flipAtBit % Byte.SIZE));
            flipAtBit = -1;
        }
        return true;
    }

    int write(IoVector from, int limitBytes) {
        int bytes = copy(from, limitBytes, writtenBytes, true);
        writtenBytes += bytes;
        return bytes;
    }

    int read(IoVector into, int limitBytes) {
        int bytes = copy(into, limitBytes, readBytes, false);
        readBytes += bytes;
        return bytes;
    }

    private int copy(IoVector vector, int limitBytes, long position, boolean intoRing) {
        int done = 0;
        for (int i = 0; i < vector.count() && done < limitBytes; i++) {
            for (long offset = 0; offset < vector.lengthBytes(i) && done < limitBytes; ) {
                int at = (int) ((position + done) % ring.length);
                int bytes =
                        (int) Math.min(vector.lengthBytes(i) - offset, Math.min(limitBytes - done, ring.length - at));
                if (intoRing) {
                    MemorySegment.copy(Libc.MEMORY, JAVA_BYTE, vector.address(i) + offset, ring, at, bytes);
                } else {
                    MemorySegment.copy(ring, at, Libc.MEMORY, JAVA_BYTE, vector.address(i) + offset, bytes);
                }
                offset += bytes;
                done += bytes;
            }
        }
        return done;
    }
}
