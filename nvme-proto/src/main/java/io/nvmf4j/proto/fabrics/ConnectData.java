package io.nvmf4j.proto.fabrics;

import io.nvmf4j.proto.Field;
import java.lang.foreign.MemorySegment;
import java.util.UUID;

/** The data of a Connect command (Base 2.2 section 6.3). */
public record ConnectData(UUID hostId, int controllerId, String subsystemNqn, String hostNqn) {
    public static final int BYTES = 1024;

    /** The controller id that asks for a new controller. */
    public static final int ANY_CONTROLLER = 0xFFFF;

    public static final int MAX_CONTROLLER_ID = 0xFFEF;

    private static final Field HOSTID = new Field(0, 16);
    private static final Field CNTLID = new Field(16, 2);
    private static final Field SUBNQN = new Field(256, 256);
    private static final Field HOSTNQN = new Field(512, 256);

    public static ConnectData readFrom(MemorySegment data) {
        return new ConnectData(HOSTID.getUuid(data), CNTLID.getInt(data), SUBNQN.getText(data), HOSTNQN.getText(data));
    }

    public void writeTo(MemorySegment data) {
        data.asSlice(0, BYTES).fill((byte) 0);
        HOSTID.setUuid(data, hostId);
        CNTLID.set(data, controllerId);
        SUBNQN.setText(data, subsystemNqn);
        HOSTNQN.setText(data, hostNqn);
    }
}
