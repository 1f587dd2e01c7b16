package io.nvmf4j.initiator.internal.controller;

import io.nvmf4j.initiator.internal.model.CommandLimits;
import io.nvmf4j.initiator.internal.model.IdentifiedController;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.initiator.internal.multipath.ControllerPath;
import io.nvmf4j.proto.Extension;
import io.nvmf4j.proto.Field;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Queue;
import java.util.UUID;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One controller's life on one path, once its namespace is known. The control reactor owns it; lanes read only its final
 * fields.
 */
public final class Association {
    public final ControllerPath path;
    public final HostController controller;
    public final IdentifiedController info;
    public final IdentifiedNamespace namespace;
    public final CommandLimits limits;
    public final Fence fence;
    public final UnflushedWriteTracker.Cache cache;
    public final int queueCount;

    /** Whether the target is nvmf4j's, and so has the fields of {@link Extension}. */
    public final boolean isNvmf4j;

    /** When connecting began, and when the namespace was identified, in the device's order of such events. */
    public final long begunOrder;

    public final long identifiedOrder;

    /** How many of the shared lanes get a queue here. It is settled before the controller is used. */
    public int sharedQueues;

    /** Oldest first, since a target frees an id some time after its connection ends. */
    public final Queue<Integer> freeQueueIds = new ArrayDeque<>();

    /** What a controller was found to be. */
    public record Findings(
            IdentifiedController controller, IdentifiedNamespace namespace, CommandLimits limits, int queueCount) {}

    public Association(
            ControllerPath path, HostController controller, Findings findings, long begunOrder, long identifiedOrder) {
        this.path = path;
        this.controller = controller;
        this.info = findings.controller();
        this.namespace = findings.namespace();
        this.limits = findings.limits();
        this.queueCount = findings.queueCount();
        this.begunOrder = begunOrder;
        this.identifiedOrder = identifiedOrder;
        this.isNvmf4j = Extension.isAdvertised(info.page);
        this.cache =
                new UnflushedWriteTracker.Cache(info.volatileWriteCache(), token(Extension.CACHE_EPOCH, namespace));
        this.fence = new Fence();
        IntStream.rangeClosed(1, queueCount).forEach(freeQueueIds::add);
    }

    public boolean isSameInstance(Association other) {
        return isNvmf4j && other.isNvmf4j && instance() == other.instance();
    }

    public long instance() {
        return Extension.INSTANCE.get(info.page);
    }

    public long serial() {
        return Extension.CONTROLLER_SERIAL.get(info.page);
    }

    public @Nullable UUID storageLock() {
        return token(Extension.STORAGE_LOCK, namespace);
    }

    public boolean hasCacheEpochOf(IdentifiedNamespace seen) {
        return Objects.equals(token(Extension.CACHE_EPOCH, seen), token(Extension.CACHE_EPOCH, namespace));
    }

    private @Nullable UUID token(Field field, IdentifiedNamespace seen) {
        UUID token = field.getUuid(seen.page);
        return isNvmf4j && !token.equals(new UUID(0, 0)) ? token : null;
    }
}
