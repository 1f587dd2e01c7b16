package io.nvmf4j.initiator;

/** Hears of changes to a device. Calls come in order, one at a time, on a virtual thread; they may block. */
public interface DeviceListener {
    /** A path has entered another state. */
    default void onPathChanged(PathStatus path) {}

    /** The namespace has another size. */
    default void onResized(Geometry geometry) {}
}
