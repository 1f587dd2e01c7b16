package io.nvmf4j.proto;

import java.util.Locale;

/** The status field (Base 2.2 section 4.2.3): {@code SCT << 8 | SC}, with the CRD, More and DNR bits above. */
public final class Status {
    /** DNR: the same command would fail again. */
    public static final int DO_NOT_RETRY = 1 << 14;

    public static final int SUCCESS = 0x000;
    public static final int INVALID_OPCODE = 0x001;
    public static final int INVALID_FIELD = 0x002;
    public static final int DATA_TRANSFER_ERROR = 0x004;
    public static final int INTERNAL_ERROR = 0x006;
    public static final int ABORT_REQUESTED = 0x007;
    public static final int ABORTED_QUEUE_DELETED = 0x008;
    public static final int FAILED_FUSED = 0x009;
    public static final int MISSING_FUSED = 0x00A;
    public static final int INVALID_NAMESPACE = 0x00B;
    public static final int COMMAND_SEQUENCE_ERROR = 0x00C;
    public static final int SGL_LENGTH_INVALID = 0x00F;
    public static final int SGL_TYPE_INVALID = 0x011;
    public static final int ATOMIC_UNIT_EXCEEDED = 0x014;
    public static final int SGL_OFFSET_INVALID = 0x016;
    public static final int HOST_ID_INCONSISTENT = 0x018;
    public static final int KEEP_ALIVE_EXPIRED = 0x019;
    public static final int KEEP_ALIVE_INVALID = 0x01A;
    public static final int PREEMPTED_AND_ABORTED = 0x01B;
    public static final int WRITE_PROTECTED = 0x020;
    public static final int COMMAND_INTERRUPTED = 0x021;
    public static final int TRANSIENT_TRANSPORT_ERROR = 0x022;
    public static final int HOST_ID_NOT_INITIALIZED = 0x027;
    public static final int LBA_OUT_OF_RANGE = 0x080;
    public static final int CAPACITY_EXCEEDED = 0x081;
    public static final int NAMESPACE_NOT_READY = 0x082;
    public static final int RESERVATION_CONFLICT = 0x083;
    public static final int ASYNC_EVENT_LIMIT = 0x105;
    public static final int INVALID_LOG_PAGE = 0x109;
    public static final int FEATURE_NOT_SAVEABLE = 0x10D;
    public static final int FEATURE_NOT_CHANGEABLE = 0x10E;
    public static final int CONNECT_INCOMPATIBLE_FORMAT = 0x180;
    public static final int CONNECT_CONTROLLER_BUSY = 0x181;
    public static final int CONNECT_INVALID_PARAMETERS = 0x182;
    public static final int SIZE_LIMIT_EXCEEDED = 0x183;
    public static final int CONNECT_INVALID_HOST = 0x184;
    public static final int OVERLAPPING_RANGE = 0x187;
    public static final int AUTHENTICATION_REQUIRED = 0x191;
    public static final int WRITE_FAULT = 0x280;
    public static final int UNRECOVERED_READ_ERROR = 0x281;
    public static final int COMPARE_FAILURE = 0x285;
    public static final int INTERNAL_PATH_ERROR = 0x300;
    public static final int ANA_PERSISTENT_LOSS = 0x301;
    public static final int ANA_INACCESSIBLE = 0x302;
    public static final int ANA_TRANSITION = 0x303;
    public static final int HOST_PATH_ERROR = 0x370;
    public static final int HOST_ABORTED = 0x371;

    private Status() {}

    /** The type and code alone, to compare with the constants. */
    public static int code(int status) {
        return status & 0x7FF;
    }

    public static boolean isSuccess(int status) {
        return code(status) == SUCCESS;
    }

    public static boolean mayRetry(int status) {
        return (status & DO_NOT_RETRY) == 0;
    }

    /** Whether the fault lies with this path, so that another may succeed. */
    public static boolean isPathError(int status) {
        return code(status) >>> 8 == 3;
    }

    /** Such as {@code LBA Out of Range (0x080, do not retry)}. */
    public static String describe(int status) {
        return String.format(
                Locale.ROOT,
                "%s (0x%03x%s)",
                name(code(status)),
                code(status),
                mayRetry(status) ? "" : ", do not retry");
    }

    private static String name(int code) {
        return switch (code) {
            case SUCCESS -> "Success";
            case INVALID_OPCODE -> "Invalid Command Opcode";
            case INVALID_FIELD -> "Invalid Field in Command";
            case 0x003 -> "Command ID Conflict";
            case DATA_TRANSFER_ERROR -> "Data Transfer Error";
            case 0x005 -> "Aborted by Power Loss";
            case INTERNAL_ERROR -> "Internal Error";
            case ABORT_REQUESTED -> "Command Abort Requested";
            case ABORTED_QUEUE_DELETED -> "Aborted by Queue Deletion";
            case FAILED_FUSED -> "Aborted by Failed Fused Command";
            case MISSING_FUSED -> "Aborted by Missing Fused Command";
            case INVALID_NAMESPACE -> "Invalid Namespace or Format";
            case COMMAND_SEQUENCE_ERROR -> "Command Sequence Error";
            case 0x00D -> "Invalid SGL Segment Descriptor";
            case 0x00E -> "Invalid Number of SGL Descriptors";
            case SGL_LENGTH_INVALID -> "Data SGL Length Invalid";
            case SGL_TYPE_INVALID -> "SGL Descriptor Type Invalid";
            case ATOMIC_UNIT_EXCEEDED -> "Atomic Write Unit Exceeded";
            case SGL_OFFSET_INVALID -> "SGL Offset Invalid";
            case HOST_ID_INCONSISTENT -> "Host Identifier Inconsistent Format";
            case KEEP_ALIVE_EXPIRED -> "Keep Alive Timer Expired";
            case KEEP_ALIVE_INVALID -> "Keep Alive Timeout Invalid";
            case PREEMPTED_AND_ABORTED -> "Aborted by Preempt and Abort";
            case WRITE_PROTECTED -> "Namespace is Write Protected";
            case COMMAND_INTERRUPTED -> "Command Interrupted";
            case TRANSIENT_TRANSPORT_ERROR -> "Transient Transport Error";
            case HOST_ID_NOT_INITIALIZED -> "Host Identifier Not Initialized";
            case LBA_OUT_OF_RANGE -> "LBA Out of Range";
            case CAPACITY_EXCEEDED -> "Capacity Exceeded";
            case NAMESPACE_NOT_READY -> "Namespace Not Ready";
            case RESERVATION_CONFLICT -> "Reservation Conflict";
            case 0x101 -> "Invalid Queue Identifier";
            case 0x102 -> "Invalid Queue Size";
            case ASYNC_EVENT_LIMIT -> "Asynchronous Event Request Limit Exceeded";
            case INVALID_LOG_PAGE -> "Invalid Log Page";
            case FEATURE_NOT_SAVEABLE -> "Feature Identifier Not Saveable";
            case FEATURE_NOT_CHANGEABLE -> "Feature Not Changeable";
            case CONNECT_INCOMPATIBLE_FORMAT -> "Connect Incompatible Format";
            case CONNECT_CONTROLLER_BUSY -> "Connect Controller Busy";
            case CONNECT_INVALID_PARAMETERS -> "Connect Invalid Parameters";
            case SIZE_LIMIT_EXCEEDED -> "Command Size Limit Exceeded, or Connect Restart Discovery";
            case CONNECT_INVALID_HOST -> "Connect Invalid Host";
            case OVERLAPPING_RANGE -> "Overlapping I/O Range";
            case 0x190 -> "Discover Restart";
            case AUTHENTICATION_REQUIRED -> "Authentication Required";
            case WRITE_FAULT -> "Write Fault";
            case UNRECOVERED_READ_ERROR -> "Unrecovered Read Error";
            case COMPARE_FAILURE -> "Compare Failure";
            case 0x286 -> "Access Denied";
            case INTERNAL_PATH_ERROR -> "Internal Path Error";
            case ANA_PERSISTENT_LOSS -> "Asymmetric Access Persistent Loss";
            case ANA_INACCESSIBLE -> "Asymmetric Access Inaccessible";
            case ANA_TRANSITION -> "Asymmetric Access Transition";
            case 0x360 -> "Controller Pathing Error";
            case HOST_PATH_ERROR -> "Host Pathing Error";
            case HOST_ABORTED -> "Command Aborted by Host";
            default -> code >>> 8 == 7 ? "Vendor Specific Status" : "Unknown Status";
        };
    }
}
