package io.nvmf4j.rdma.sim;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Completion;
import io.nvmf4j.proto.Sgl;
import io.nvmf4j.proto.Wire;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;

/**
 * Makes a host's queue pair use keys as Linux's host does. Each command with a keyed SGL goes out with descriptor 0x4F
 * and a new key, which reaches only its own data and dies with its response. A response that invalidates any other key
 * fails the test, since Linux would reset the controller.
 */
public final class LinuxKeys {
    private static final int SGL_KEY = 35;
    private static final int SGL_TYPE = 39;
    private static final int RESPONSE_ID = 12;

    private record Grant(SimRegion region, long address, long lengthBytes) {}

    private final SimDomain domain;
    private final Map<Integer, Grant> grants = new HashMap<>();
    private final Map<Integer, Integer> keyOfCommand = new HashMap<>();
    private long remoteInvalidations;
    private long localInvalidations;

    LinuxKeys(SimDomain domain) {
        this.domain = domain;
    }

    /** How many keys the target has invalidated. */
    public long remoteInvalidations() {
        return remoteInvalidations;
    }

    /** How many keys were left to the host, which costs Linux another request each time. */
    public long localInvalidations() {
        return localInvalidations;
    }

    byte[] onCommand(byte[] capsule) {
        MemorySegment view = MemorySegment.ofArray(capsule);
        Command command = new Command().readFrom(view, 0);
        SimRegion region = command.sglType() == Sgl.KEYED ? domain.byRemoteKey(command.sglKey()) : null;
        if (region != null && command.sglLengthBytes() > 0) {
            int key = ~domain.device.fabric.nextNumber();
            grants.put(key, new Grant(region, command.sglAddress(), command.sglLengthBytes()));
            keyOfCommand.put(command.id(), key);
            view.set(Wire.LE32, SGL_KEY, key);
            view.set(Wire.U8, SGL_TYPE, (byte) Sgl.KEYED_INVALIDATE);
        }
        return capsule;
    }

    /** The key is null after a plain Send. */
    void onResponse(byte[] response, Integer invalidatedKey) {
        Integer key = response.length == Completion.BYTES
                ? keyOfCommand.remove(
                        Short.toUnsignedInt(MemorySegment.ofArray(response).get(Wire.LE16, RESPONSE_ID)))
                : null;
        SimFabric.require(
                invalidatedKey == null || invalidatedKey.equals(key),
                "a response invalidated a key that was not its command's");
        if (grants.remove(key) != null) {
            remoteInvalidations += invalidatedKey == null ? 0 : 1;
            localInvalidations += invalidatedKey == null ? 1 : 0;
        }
    }

    /** The region that the key opens for this range, or null. */
    SimRegion reach(int key, long address, int lengthBytes) {
        Grant grant = grants.get(key);
        boolean inside = grant != null
                && address >= grant.address()
                && address - grant.address() <= grant.lengthBytes() - lengthBytes;
        return inside ? grant.region() : null;
    }
}
