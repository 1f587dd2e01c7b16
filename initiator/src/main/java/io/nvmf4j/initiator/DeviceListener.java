package io.nvmf4j.initiator;

/** Is told of changes to a device. Calls come in order, one at a time, on a virtual thread, and they may block. */
public interface DeviceListener {
    /** A path has entered another state. */
    default void onPathChanged(PathStatus path) {}

    /** The namespace's size has changed. */
    default void onResized(Geometry geometry) {}

    /**
     * Writes that no flush had covered may be lost. This is called as soon as the device knows, even without a flush.
     * Flushes fail until {@link BlockDevice#acknowledgeCacheLoss}, unless {@link Options#acceptLostCache} is set.
     */
    default void onCacheLost() {}

    /**
     * Another host changed this host's registration, or the reservation. Each connected path reports it, so a notice
     * may come twice or never. {@link BlockDevice#reservations} gives the current state.
     */
    default void onReservationNotice(ReservationNotice notice) {}
}
