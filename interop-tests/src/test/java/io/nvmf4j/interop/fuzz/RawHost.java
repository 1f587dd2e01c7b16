package io.nvmf4j.interop.fuzz;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import java.util.ArrayList;
import java.util.List;

/** One connection to the target, from a host that sends whatever it is told to. */
abstract sealed class RawHost permits RawTcpHost, RawRdmaHost {
    /** Flips bits in one of the first bytes of a PDU. RDMA has no framing to damage. A mask of 0 changes nothing. */
    record Flip(int offset, int mask) {
        static final Flip NONE = new Flip(0, 0);

        void apply(byte[] message) {
            message[offset % message.length] ^= (byte) mask;
        }
    }

    final List<Completion> answers = new ArrayList<>();

    /** The commands that the target has been given. */
    int sent;

    /** How many of them need no response: Asynchronous Event Requests, and first commands of a fused pair. */
    int mayWait;

    /** Set once it is no longer known how many commands the target saw. */
    boolean desynchronized;

    /** Set when the connection was refused or has ended. */
    boolean ended;

    /** Sends a command in a well-formed capsule. Its SGL says whether the data goes with it, or waits to be fetched. */
    abstract void command(Command command, byte[] data, Flip flip);

    /** Answers the oldest R2T, on TCP. A length of 0 stands for all the data that it asked for. */
    void data(int lengthBytes, Flip flip) {}

    abstract void raw(byte[] bytes);

    /** While on, the host receives nothing from the target. */
    abstract void stall(boolean on);

    /** Breaks the connection without an orderly close. */
    abstract void cut();

    /** Sends and receives what it can, and returns whether that was anything. */
    abstract boolean pump();

    abstract void close();
}
