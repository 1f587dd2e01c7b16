package io.nvmf4j.rdma.queue;

/** The {@code wr_id} of a work request: its queue's tag in the high 32 bits, then a number, then three bits of kind. */
final class WorkRequestIds {
    /** A Send, numbered in one sequence with the WRITEs. */
    static final int SEND = 0;

    /** A receive, numbered by its buffer. */
    static final int RECEIVE = 1;

    /** An RDMA READ, numbered by its slot. */
    static final int READ = 2;

    /** An RDMA WRITE, numbered in one sequence with the Sends. */
    static final int WRITE = 3;

    /** A receive of a shared receive queue, numbered by its buffer. It has a sequence number in place of a tag. */
    static final int SHARED_RECEIVE = 4;

    private static final int KIND_BITS = 3;

    /** Sequence numbers wrap here. */
    static final int NUMBER_MASK = -1 >>> KIND_BITS;

    private WorkRequestIds() {}

    static long of(int tag, int number, int kind) {
        return (long) tag << 32 | Integer.toUnsignedLong(number << KIND_BITS | kind);
    }

    static int tag(long id) {
        return (int) (id >>> 32);
    }

    static int number(long id) {
        return (int) id >>> KIND_BITS;
    }

    static int kind(long id) {
        return (int) id & (1 << KIND_BITS) - 1;
    }
}
