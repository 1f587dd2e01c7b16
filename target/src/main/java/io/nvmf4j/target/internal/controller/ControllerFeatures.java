package io.nvmf4j.target.internal.controller;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Field;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.target.internal.queue.Reply;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;

/** Get Features and Set Features for one controller. None can be saved. The control reactor owns it. */
public final class ControllerFeatures {
    /** The data of the Host Identifier feature, in its 128-bit form. */
    private static final Field HOST_ID = new Field(0, 16);

    private final Controller controller;

    /** Mandatory features that a host may set and read back, and that change nothing here. */
    private final Map<Integer, Integer> inertValues = new HashMap<>();

    ControllerFeatures(Controller controller) {
        this.controller = controller;
    }

    public static int transferBytes(Command command) {
        return Admin.featureId(command) == Admin.FEATURE_HOST_ID ? HOST_ID.sizeBytes() : 0;
    }

    void reset() {
        inertValues.clear();
        controller.writeCacheEnabled = true;
    }

    public Reply get(Command command) {
        int id = Admin.featureId(command);
        if (!isOffered(id)) {
            return Reply.refuse(Status.INVALID_FIELD);
        }
        return switch (id) {
            case Admin.FEATURE_WRITE_CACHE -> Reply.of(controller.isWriteCacheEnabled() ? 1 : 0);
            case Admin.FEATURE_QUEUE_COUNT -> Reply.of(Admin.encodeQueueCount(controller.grantedQueues()));
            case Admin.FEATURE_ASYNC_EVENTS -> Reply.of(Integer.toUnsignedLong(controller.events.enabledBits()));
            case Admin.FEATURE_KEEP_ALIVE -> Reply.of(controller.keepAliveMillis());
            case Admin.FEATURE_HOST_ID -> {
                MemorySegment data = MemorySegment.ofArray(new byte[HOST_ID.sizeBytes()]);
                HOST_ID.setUuid(data, controller.hostId);
                yield Reply.of(data);
            }
            default -> Reply.of(Integer.toUnsignedLong(inertValues.getOrDefault(id, 0)));
        };
    }

    public Reply set(Command command) {
        int id = Admin.featureId(command);
        int value = Admin.featureValue(command);
        if (!isOffered(id) || id == Admin.FEATURE_POWER && value != 0) {
            return Reply.refuse(Status.INVALID_FIELD);
        }
        if (Admin.savesFeature(command)) {
            return Reply.refuse(Status.FEATURE_NOT_SAVEABLE);
        }
        switch (id) {
            case Admin.FEATURE_QUEUE_COUNT -> {
                return setQueueCount(value);
            }
            case Admin.FEATURE_HOST_ID -> {
                return Reply.refuse(Status.COMMAND_SEQUENCE_ERROR);
            }
            case Admin.FEATURE_WRITE_CACHE -> controller.writeCacheEnabled = (value & 1) != 0;
            case Admin.FEATURE_ASYNC_EVENTS -> controller.events.enable(value);
            case Admin.FEATURE_KEEP_ALIVE -> {
                if (!controller.restartKeepAlive(Integer.toUnsignedLong(value))) {
                    return Reply.refuse(Status.KEEP_ALIVE_EXPIRED);
                }
            }
            default -> inertValues.put(id, value);
        }
        return Reply.OK;
    }

    private Reply setQueueCount(int value) {
        if ((value & 0xFFFF) == 0xFFFF || value >>> 16 == 0xFFFF) {
            return Reply.refuse(Status.INVALID_FIELD);
        }
        if (controller.hasIoQueues()) {
            return Reply.refuse(Status.COMMAND_SEQUENCE_ERROR);
        }
        int wanted = Math.min(
                Admin.decodeQueueCount(value), controller.subsystem.spec().maxIoQueues());
        return Reply.of(Admin.encodeQueueCount(controller.grantQueues(wanted)));
    }

    private boolean isOffered(int id) {
        return switch (id) {
            case Admin.FEATURE_ASYNC_EVENTS, Admin.FEATURE_KEEP_ALIVE -> true;
            case Admin.FEATURE_ARBITRATION,
                    Admin.FEATURE_POWER,
                    Admin.FEATURE_TEMPERATURE_THRESHOLD,
                    Admin.FEATURE_ERROR_RECOVERY,
                    Admin.FEATURE_WRITE_CACHE,
                    Admin.FEATURE_QUEUE_COUNT,
                    Admin.FEATURE_WRITE_ATOMICITY,
                    Admin.FEATURE_HOST_ID -> !controller.subsystem.isDiscovery();
            default -> false;
        };
    }
}
