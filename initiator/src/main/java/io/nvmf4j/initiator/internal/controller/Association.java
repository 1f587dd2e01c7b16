package io.nvmf4j.initiator.internal.controller;

import io.nvmf4j.initiator.ReservationNotice;
import io.nvmf4j.initiator.internal.model.IdentifiedController;
import io.nvmf4j.initiator.internal.model.IdentifiedNamespace;
import io.nvmf4j.proto.Field;
import io.nvmf4j.proto.admin.VendorExtension;
import java.util.ArrayDeque;
import java.util.Objects;
import java.util.Queue;
import java.util.UUID;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A connected controller and its namespace on one path, from Connect until the controller is lost. The control reactor
 * owns it. I/O channels read only what is fixed before they use it, and the fence.
 */
public final class Association {
    /** What the users of an association report to its path. Every call is made on the control reactor. */
    public interface Listener {
        /** The controller must be given up. If its admin queue still works, it can be reset in order to fence it. */
        void onLost(Association association, String reason, boolean adminWorks);

        /** A command ended with a path error, so the ANA state may have changed before the event that reports it. */
        void onPathError(Association association);

        /** The namespace was identified again. It is null if the controller no longer has it. */
        void onNamespace(Association association, @Nullable IdentifiedNamespace namespace);

        void onReservationNotice(ReservationNotice notice);
    }

    public final Listener listener;
    public final int pathIndex;
    public final HostController controller;
    public final IdentifiedController info;
    public final IdentifiedNamespace namespace;

    public final Fence fence = new Fence();
    public final UnflushedWriteTracker.Cache cache;
    public final int queueCount;

    /** Whether the target is nvmf4j, and so has the vendor-specific fields of {@link VendorExtension}. */
    public final boolean isNvmf4j;

    /** When connecting began, and when the namespace was identified, as sequence numbers within the device. */
    public final long connectSequence;

    public final long identifySequence;

    /** How many of the shared channels get a queue here. It is set before the controller is used. */
    public int sharedQueues;

    /** The id that has been free longest is first, since a target frees an id some time after its connection ends. */
    public final Queue<Integer> freeQueueIds = new ArrayDeque<>();

    public Association(
            Listener listener,
            int pathIndex,
            HostController controller,
            IdentifiedNamespace namespace,
            long connectSequence,
            long identifySequence) {
        this.listener = listener;
        this.pathIndex = pathIndex;
        this.controller = controller;
        this.info = controller.info();
        this.namespace = namespace;

        this.queueCount = controller.queueCount();
        this.connectSequence = connectSequence;
        this.identifySequence = identifySequence;
        this.isNvmf4j = VendorExtension.isAdvertised(info.page());
        this.cache = new UnflushedWriteTracker.Cache(
                info.volatileWriteCache(), token(VendorExtension.CACHE_EPOCH, namespace));

        IntStream.rangeClosed(1, queueCount).forEach(freeQueueIds::add);
    }

    /** Whether the path has given this controller up. Any thread may ask. */
    public boolean isLost() {
        return cache.isDisconnected();
    }

    public boolean isSameInstance(Association other) {
        return isNvmf4j && other.isNvmf4j && instance() == other.instance();
    }

    public long instance() {
        return VendorExtension.INSTANCE.get(info.page());
    }

    public long controllerSerial() {
        return VendorExtension.CONTROLLER_SERIAL.get(info.page());
    }

    public @Nullable UUID storageLock() {
        return token(VendorExtension.STORAGE_LOCK, namespace);
    }

    public boolean hasCacheEpochOf(IdentifiedNamespace seen) {
        return Objects.equals(token(VendorExtension.CACHE_EPOCH, seen), token(VendorExtension.CACHE_EPOCH, namespace));
    }

    private @Nullable UUID token(Field field, IdentifiedNamespace seen) {
        UUID token = field.getUuid(seen.page());
        return isNvmf4j && !token.equals(new UUID(0, 0)) ? token : null;
    }
}
