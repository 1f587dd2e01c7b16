package io.nvmf4j.initiator;

/** Hears of changes to a device. Calls come in order, one at a time, on a virtual thread; they may block. */
public interface DeviceListener {
    /** A path has entered another state. */
    default void onPathChanged(PathStatus path) {}

    /** The namespace has another size. */
    default void onResized(Geometry geometry) {}

    /**
     * Writes that no flush had covered may be gone. It is called as soon as the device knows, without waiting for a flush.
     * Flushes fail until {@link BlockDevice#acknowledgeCacheLoss}, unless {@link Options#acceptLostCache} is set.
     */
    default void onCacheLost() {}

    /**
     * Another host changed this one's standing. Each connected path tells of it, so a notice may come twice, or never:
     * {@link BlockDevice#reservations} has the truth.
     */
    default void onReservationNotice(ReservationNotice notice) {}
}
