package io.nvmf4j.rdma.verbs;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import io.nvmf4j.core.os.Libc;
import io.nvmf4j.rdma.generated.ibv_recv_wr;
import io.nvmf4j.rdma.generated.ibv_send_wr;
import io.nvmf4j.rdma.generated.ibv_sge;
import io.nvmf4j.rdma.generated.ibv_wc;
import io.nvmf4j.rdma.generated.rdma_h;

/**
 * The layouts of work requests and work completions, as constants for code that updates them in place. Using them loads
 * no library. Addresses are not checked, so they must never come from a peer.
 */
public final class WorkRequests {
    public static final long SEND_BYTES = ibv_send_wr.sizeof();
    public static final long SEND_ID = ibv_send_wr.wr_id$offset();
    public static final long SEND_NEXT = ibv_send_wr.next$offset();
    public static final long SEND_LIST = ibv_send_wr.sg_list$offset();
    public static final long SEND_LIST_COUNT = ibv_send_wr.num_sge$offset();
    public static final long SEND_OPCODE = ibv_send_wr.opcode$offset();
    public static final long SEND_FLAGS = ibv_send_wr.send_flags$offset();
    public static final long SEND_REMOTE_ADDRESS = ibv_send_wr.wr$offset() + ibv_send_wr.wr.rdma.remote_addr$offset();
    public static final long SEND_REMOTE_KEY = ibv_send_wr.wr$offset() + ibv_send_wr.wr.rdma.rkey$offset();
    public static final long SEND_INVALIDATE_KEY = ibv_send_wr.invalidate_rkey$offset();

    public static final long RECEIVE_BYTES = ibv_recv_wr.sizeof();
    public static final long RECEIVE_ID = ibv_recv_wr.wr_id$offset();
    public static final long RECEIVE_NEXT = ibv_recv_wr.next$offset();
    public static final long RECEIVE_LIST = ibv_recv_wr.sg_list$offset();
    public static final long RECEIVE_LIST_COUNT = ibv_recv_wr.num_sge$offset();

    public static final long SGE_BYTES = ibv_sge.sizeof();
    public static final long SGE_ADDRESS = ibv_sge.addr$offset();
    public static final long SGE_LENGTH = ibv_sge.length$offset();
    public static final long SGE_KEY = ibv_sge.lkey$offset();

    public static final long COMPLETION_BYTES = ibv_wc.sizeof();
    public static final long COMPLETION_ID = ibv_wc.wr_id$offset();
    public static final long COMPLETION_STATUS = ibv_wc.status$offset();
    public static final long COMPLETION_LENGTH = ibv_wc.byte_len$offset();
    public static final long COMPLETION_QUEUE_PAIR = ibv_wc.qp_num$offset();
    public static final long COMPLETION_VENDOR_ERROR = ibv_wc.vendor_err$offset();

    public static final int SEND = rdma_h.IBV_WR_SEND();
    public static final int SEND_WITH_INVALIDATE = rdma_h.IBV_WR_SEND_WITH_INV();
    public static final int READ = rdma_h.IBV_WR_RDMA_READ();
    public static final int WRITE = rdma_h.IBV_WR_RDMA_WRITE();
    public static final int SIGNALLED = rdma_h.IBV_SEND_SIGNALED();
    public static final int INLINE = rdma_h.IBV_SEND_INLINE();

    public static final int SUCCESS = rdma_h.IBV_WC_SUCCESS();
    public static final int TOO_LONG = rdma_h.IBV_WC_LOC_LEN_ERR();
    public static final int LOCAL_PROTECTION = rdma_h.IBV_WC_LOC_PROT_ERR();
    public static final int FLUSHED = rdma_h.IBV_WC_WR_FLUSH_ERR();
    public static final int REMOTE_INVALID = rdma_h.IBV_WC_REM_INV_REQ_ERR();
    public static final int REMOTE_ACCESS = rdma_h.IBV_WC_REM_ACCESS_ERR();
    public static final int REMOTE_FAILED = rdma_h.IBV_WC_REM_OP_ERR();
    public static final int RETRIES_EXCEEDED = rdma_h.IBV_WC_RETRY_EXC_ERR();
    public static final int RECEIVER_NOT_READY = rdma_h.IBV_WC_RNR_RETRY_EXC_ERR();

    private WorkRequests() {}

    public static int getInt(long address) {
        return Libc.MEMORY.get(JAVA_INT_UNALIGNED, address);
    }

    public static long getLong(long address) {
        return Libc.MEMORY.get(JAVA_LONG_UNALIGNED, address);
    }

    public static void putInt(long address, int value) {
        Libc.MEMORY.set(JAVA_INT_UNALIGNED, address, value);
    }

    public static void putLong(long address, long value) {
        Libc.MEMORY.set(JAVA_LONG_UNALIGNED, address, value);
    }

    /** Fills in one {@code ibv_sge}. */
    public static void putSge(long sge, long address, int lengthBytes, int key) {
        putLong(sge + SGE_ADDRESS, address);
        putInt(sge + SGE_LENGTH, lengthBytes);
        putInt(sge + SGE_KEY, key);
    }
}
