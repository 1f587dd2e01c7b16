package io.nvmf4j.proto.admin;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;

/** Builds and reads Identify, Get Log Page and Set Features commands (Base 2.2 sections 5.1.13, 5.1.12 and 5.1.25). */
public final class Admin {
    public static final int IDENTIFY_BYTES = 4096;

    public static final int CNS_NAMESPACE = 0x00;
    public static final int CNS_CONTROLLER = 0x01;
    public static final int CNS_ACTIVE_NAMESPACES = 0x02;
    public static final int CNS_NAMESPACE_IDS = 0x03;
    public static final int CNS_COMMAND_SET_NAMESPACE = 0x05;
    public static final int CNS_COMMAND_SET_CONTROLLER = 0x06;

    public static final int LOG_ERRORS = 0x01;
    public static final int LOG_HEALTH = 0x02;
    public static final int LOG_FIRMWARE = 0x03;
    public static final int LOG_CHANGED_NAMESPACES = 0x04;
    public static final int LOG_COMMAND_EFFECTS = 0x05;
    public static final int LOG_ANA = 0x0C;
    public static final int LOG_DISCOVERY = 0x70;
    public static final int LOG_RESERVATIONS = 0x80;

    public static final int FEATURE_ARBITRATION = 0x01;
    public static final int FEATURE_POWER = 0x02;
    public static final int FEATURE_TEMPERATURE_THRESHOLD = 0x04;
    public static final int FEATURE_ERROR_RECOVERY = 0x05;
    public static final int FEATURE_WRITE_CACHE = 0x06;
    public static final int FEATURE_QUEUE_COUNT = 0x07;
    public static final int FEATURE_WRITE_ATOMICITY = 0x0A;
    public static final int FEATURE_ASYNC_EVENTS = 0x0B;
    public static final int FEATURE_KEEP_ALIVE = 0x0F;
    public static final int FEATURE_HOST_ID = 0x81;
    public static final int FEATURE_RESERVATION_MASK = 0x82;
    public static final int FEATURE_RESERVATION_PERSISTENCE = 0x83;

    private static final int RETAIN_EVENT = 1 << 15;

    private Admin() {}

    public static Command identify(Command command, int cns, int nsid) {
        return command.reset(Opcode.IDENTIFY, nsid).dwords10And11(cns, 0);
    }

    public static int cns(Command identify) {
        return identify.dword10() & 0xFF;
    }

    /** CSI: 0 is the NVM command set. */
    public static int commandSet(Command identify) {
        return identify.dword11() >>> 24;
    }

    /** Get Log Page. With {@code retainEvent} false, the controller unmasks the log's asynchronous event. */
    public static Command getLog(
            Command command, int logId, int nsid, long offsetBytes, int lengthBytes, boolean retainEvent) {
        long dwords = lengthBytes / 4L - 1;
        return command.reset(Opcode.GET_LOG_PAGE, nsid)
                .dwords10And11(logId | (retainEvent ? RETAIN_EVENT : 0) | dwords << 16)
                .dwords12And13(offsetBytes);
    }

    public static int logId(Command getLog) {
        return getLog.dword10() & 0xFF;
    }

    /** LSP. */
    public static int logParameter(Command getLog) {
        return getLog.dword10() >>> 8 & 0x7F;
    }

    /** RAE. */
    public static boolean retainsEvent(Command getLog) {
        return (getLog.dword10() & RETAIN_EVENT) != 0;
    }

    /** NUMD. */
    public static long logLengthBytes(Command getLog) {
        return ((getLog.dwords10And11() >>> 16 & 0xFFFF_FFFFL) + 1) * 4;
    }

    /** LPO, which is unsigned. */
    public static long logOffsetBytes(Command getLog) {
        return getLog.dwords12And13();
    }

    public static Command setFeature(Command command, int featureId, int value) {
        return command.reset(Opcode.SET_FEATURES, 0).dwords10And11(featureId, value);
    }

    public static Command getFeature(Command command, int featureId) {
        return command.reset(Opcode.GET_FEATURES, 0).dwords10And11(featureId, 0);
    }

    public static int featureId(Command command) {
        return command.dword10() & 0xFF;
    }

    public static int featureValue(Command command) {
        return command.dword11();
    }

    /** SV of Set Features. */
    public static boolean savesFeature(Command command) {
        return command.dword10() < 0;
    }

    /** The value of the Number of Queues feature for this many queue pairs. */
    public static int encodeQueueCount(int count) {
        return (count - 1) << 16 | count - 1;
    }

    /** The queue pairs that a value of the Number of Queues feature allows. */
    public static int decodeQueueCount(int value) {
        return Math.min(value & 0xFFFF, value >>> 16) + 1;
    }
}
