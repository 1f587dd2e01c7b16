package io.nvmf4j.initiator.internal;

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
final class Association {
    final Path path;
    final Connection connection;
    final ControllerReport controller;
    final Namespace namespace;
    final Limits limits;
    final Fence fence;
    final CacheLedger.Cache cache;
    final int queueCount;

    /** Whether the target is nvmf4j's, and so has the fields of {@link Extension}. */
    final boolean isOurs;

    /** When connecting began, and when the namespace was identified, in the device's order of such events. */
    final long begunOrder;

    final long identifiedOrder;

    /** How many of the shared lanes get a queue here. It is settled before the controller is used. */
    int sharedQueues;

    /** Oldest first, since a target frees an id some time after its connection ends. */
    final Queue<Integer> freeQueueIds = new ArrayDeque<>();

    /** What a controller was found to be. */
    record Findings(ControllerReport controller, Namespace namespace, Limits limits, int queueCount) {}

    Association(Path path, Connection connection, Findings findings, long begunOrder, long identifiedOrder) {
        this.path = path;
        this.connection = connection;
        this.controller = findings.controller();
        this.namespace = findings.namespace();
        this.limits = findings.limits();
        this.queueCount = findings.queueCount();
        this.begunOrder = begunOrder;
        this.identifiedOrder = identifiedOrder;
        this.isOurs = Extension.isAdvertised(controller.page);
        this.cache = new CacheLedger.Cache(controller.volatileWriteCache(), token(Extension.CACHE_EPOCH, namespace));
        this.fence = new Fence();
        IntStream.rangeClosed(1, queueCount).forEach(freeQueueIds::add);
    }

    boolean isSameInstance(Association other) {
        return isOurs && other.isOurs && instance() == other.instance();
    }

    long instance() {
        return Extension.INSTANCE.get(controller.page);
    }

    long serial() {
        return Extension.CONTROLLER_SERIAL.get(controller.page);
    }

    @Nullable
    UUID storageLock() {
        return token(Extension.STORAGE_LOCK, namespace);
    }

    boolean hasCacheEpochOf(Namespace seen) {
        return Objects.equals(token(Extension.CACHE_EPOCH, seen), token(Extension.CACHE_EPOCH, namespace));
    }

    private @Nullable UUID token(Field field, Namespace seen) {
        UUID token = field.getUuid(seen.page);
        return isOurs && !token.equals(new UUID(0, 0)) ? token : null;
    }
}
