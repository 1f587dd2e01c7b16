package io.nvmf4j.rdma.diagnosis;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.rdma.verbs.DeviceEvent;
import java.io.IOException;
import java.util.List;

/** Describes what a device reports: failed work requests and asynchronous events, with libibverbs's names for them. */
public final class DeviceErrors {
    /** The reason of a request that was flushed. A flush has no cause of its own. */
    public static final String CLOSED = "the RDMA connection was closed";

    private static final String UNEXPECTED = "a work request failed";

    private record Outcome(String name, String meaning) {}

    /** By {@code ibv_wc_status}. */
    private static final List<Outcome> OUTCOMES = List.of(
            new Outcome("SUCCESS", "a work request succeeded"),
            new Outcome("LOC_LEN_ERR", "a message was longer than its receive buffer"),
            new Outcome("LOC_QP_OP_ERR", "the device found a work request inconsistent with its queue pair"),
            new Outcome("LOC_EEC_OP_ERR", UNEXPECTED),
            new Outcome("LOC_PROT_ERR", "a local buffer was not registered"),
            new Outcome("WR_FLUSH_ERR", CLOSED),
            new Outcome("MW_BIND_ERR", "the device could not bind or invalidate a key"),
            new Outcome("BAD_RESP_ERR", "the peer's device sent an unexpected response"),
            new Outcome("LOC_ACCESS_ERR", "the peer's request named memory that it may not use"),
            new Outcome("REM_INV_REQ_ERR", "the peer refused a request as invalid or too long"),
            new Outcome("REM_ACCESS_ERR", "the peer refused the key or address of a transfer"),
            new Outcome("REM_OP_ERR", "the peer's device could not carry out a request"),
            new Outcome(
                    "RETRY_EXC_ERR",
                    "the peer stopped answering (retry counter exceeded): check that it runs, the link, and both MTUs"
                            + " ('nvmf4j doctor URI' tells these apart)"),
            new Outcome("RNR_RETRY_EXC_ERR", "the peer had no receive posted"),
            new Outcome("LOC_RDD_VIOL_ERR", UNEXPECTED),
            new Outcome("REM_INV_RD_REQ_ERR", UNEXPECTED),
            new Outcome("REM_ABORT_ERR", "the peer aborted a request"),
            new Outcome("INV_EECN_ERR", UNEXPECTED),
            new Outcome("INV_EEC_STATE_ERR", UNEXPECTED),
            new Outcome("FATAL_ERR", "the RDMA device failed: see the kernel log"),
            new Outcome("RESP_TIMEOUT_ERR", "the peer's response did not come in time"),
            new Outcome("GENERAL_ERR", "the RDMA device failed a work request: see the kernel log"),
            new Outcome("TM_ERR", UNEXPECTED),
            new Outcome("TM_RNDV_INCOMPLETE", UNEXPECTED));

    private DeviceErrors() {}

    /** The name of an {@code ibv_wc_status} in verbs.h. */
    public static String statusName(int status) {
        return isKnown(status) ? "IBV_WC_" + OUTCOMES.get(status).name() : "ibv_wc_status " + status;
    }

    /**
     * Describes a failed completion, with all that the device's vendor will ask for.
     *
     * @param request such as "an RDMA READ"
     * @param queuePair such as "queue pair 17 of mlx5_0"
     */
    public static String failedRequest(int status, int vendorError, String request, String queuePair) {
        return (isKnown(status) ? OUTCOMES.get(status).meaning() : UNEXPECTED) + " [" + statusName(status)
                + ", vendor_err 0x" + Integer.toHexString(vendorError) + ", for " + request + " on " + queuePair + "]";
    }

    public static String refusedRequest(int errno, String request, String queuePair) {
        return "the RDMA device refused " + request + " on " + queuePair + " (" + Errno.describe(errno)
                + "), as some devices do once a connection has ended";
    }

    public static String describe(DeviceEvent event, String device) {
        String port = "port " + event.port();
        String meaning = switch (event.type()) {
            case QP_FATAL -> "a queue pair failed";
            case QP_REQ_ERR -> "the peer sent an invalid request";
            case QP_ACCESS_ERR -> "the peer used a wrong key or address";
            case QP_LAST_WQE_REACHED -> "a queue pair has taken its last shared receive";
            case COMM_EST -> "a message arrived before the end of the handshake";
            case CQ_ERR -> "a completion queue failed";
            case SRQ_ERR -> "a shared receive queue failed";
            case DEVICE_FATAL -> "the device failed or is being removed";
            case PORT_ACTIVE -> port + " is up";
            case PORT_ERR -> port + " is down";
            case LID_CHANGE -> port + " has a new LID";
            case PKEY_CHANGE -> port + " has new partition keys";
            case SM_CHANGE -> port + " has a new subnet manager";
            case GID_CHANGE -> "the addresses of " + port + " have changed";
        };
        return device + " reported that " + meaning + " (IBV_EVENT_" + event.type() + ")";
    }

    public static String unreadableEvents(String device, IOException cause) {
        return cause instanceof ErrnoException failed && failed.errno() == Errno.EIO
                ? "the RDMA device " + device + " was removed"
                : "cannot read the events of " + device + ": " + cause.getMessage();
    }

    private static boolean isKnown(int status) {
        return status >= 0 && status < OUTCOMES.size();
    }
}
