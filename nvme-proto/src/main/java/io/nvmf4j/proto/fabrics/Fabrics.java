package io.nvmf4j.proto.fabrics;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;

/** Builds and reads Fabrics commands (Base 2.2 section 6). A queue of N entries holds N - 1 outstanding commands. */
public final class Fabrics {
    public static final int PROPERTY_SET = 0;
    public static final int CONNECT = 1;
    public static final int PROPERTY_GET = 4;
    public static final int AUTHENTICATION_SEND = 5;
    public static final int AUTHENTICATION_RECEIVE = 6;

    /** The most that Linux accepts for an admin queue. */
    public static final int ADMIN_QUEUE_ENTRIES = 32;

    /** Results of Connect Invalid Parameters, which point at the faulty field (IATTR and IPO). */
    public static final int BAD_QUEUE_ID = 42;

    public static final int BAD_QUEUE_SIZE = 44;
    public static final int BAD_HOST_ID = 0x1_0000;
    public static final int BAD_CONTROLLER_ID = 0x1_0010;
    public static final int BAD_SUBSYSTEM_NQN = 0x1_0100;
    public static final int BAD_HOST_NQN = 0x1_0200;

    /** Bits of a successful Connect's result, above the controller id. */
    public static final int AUTHENTICATION_REQUIRED = 1 << 17;

    public static final int SECURE_CHANNEL_REQUIRED = 1 << 18;

    private static final int NO_FLOW_CONTROL = 1 << 18;

    /** SECP, SPSP1 and SPSP0, above a reserved byte. */
    private static final int DH_HMAC_CHAP = 0xE9_01_01;

    private Fabrics() {}

    public static Command connect(Command command, int queueId, int entries, int keepAliveMillis, boolean flowControl) {
        return command.reset(Opcode.FABRICS, CONNECT)
                .dwords10And11(queueId << 16, entries - 1 | (flowControl ? 0 : NO_FLOW_CONTROL))
                .dwords12And13(Integer.toUnsignedLong(keepAliveMillis));
    }

    public static boolean isConnect(Command command) {
        return command.isFabrics() && command.fabricsType() == CONNECT;
    }

    /** RECFMT. */
    public static int recordFormat(Command connect) {
        return connect.dword10() & 0xFFFF;
    }

    /** QID. */
    public static int queueId(Command connect) {
        return connect.dword10() >>> 16;
    }

    /** SQSIZE. */
    public static int queueEntries(Command connect) {
        return (connect.dword11() & 0xFFFF) + 1;
    }

    /** False when CATTR switches submission queue flow control off. */
    public static boolean hasFlowControl(Command connect) {
        return (connect.dword11() & NO_FLOW_CONTROL) == 0;
    }

    /** KATO. */
    public static long keepAliveMillis(Command connect) {
        return Integer.toUnsignedLong(connect.dword12());
    }

    /** The type is {@link #AUTHENTICATION_SEND} or {@link #AUTHENTICATION_RECEIVE}. */
    public static Command authentication(Command command, int type, int lengthBytes) {
        return command.reset(Opcode.FABRICS, type).dwords10And11(DH_HMAC_CHAP << 8, lengthBytes);
    }

    public static boolean isAuthentication(Command command) {
        return command.isFabrics()
                && (command.fabricsType() == AUTHENTICATION_SEND || command.fabricsType() == AUTHENTICATION_RECEIVE);
    }

    /** Whether it is a Connect, an Authentication Send or an Authentication Receive. */
    public static boolean isHandshake(Command command) {
        return command.isFabrics() && (isConnect(command) || isAuthentication(command));
    }

    public static boolean usesDhHmacChap(Command authentication) {
        return authentication.dword10() >>> 8 == DH_HMAC_CHAP;
    }

    /** TL or AL. */
    public static long authenticationBytes(Command authentication) {
        return Integer.toUnsignedLong(authentication.dword11());
    }

    public static Command propertyGet(Command command, int offset) {
        return command.reset(Opcode.FABRICS, PROPERTY_GET).dwords10And11(offset == Property.CAP ? 1 : 0, offset);
    }

    /** Sets a four-byte property. */
    public static Command propertySet(Command command, int offset, int value) {
        return command.reset(Opcode.FABRICS, PROPERTY_SET)
                .dwords10And11(0, offset)
                .dwords12And13(Integer.toUnsignedLong(value));
    }

    /** ATTRIB: 4, 8, or more for a reserved value. */
    public static int propertyBytes(Command command) {
        return 4 << (command.dword10() & 0x7);
    }

    public static int propertyOffset(Command command) {
        return command.dword11();
    }

    public static long propertyValue(Command command) {
        return command.dwords12And13();
    }
}
