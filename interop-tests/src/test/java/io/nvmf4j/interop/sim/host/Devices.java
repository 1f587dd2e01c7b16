package io.nvmf4j.interop.sim.host;

import io.nvmf4j.initiator.internal.device.RemoteDevice;
import java.util.concurrent.CompletionException;

/** What the simulator needs of a device beyond its interface. */
final class Devices {
    private Devices() {}

    /** Closes a device as an interrupted {@code close} does, without waiting for a path. That call would block. */
    static void abandon(RemoteDevice device) {
        var _ = device.closeAsync();
        device.stopWaiting();
    }

    static Throwable causeOf(Throwable failure) {
        return failure instanceof CompletionException ? failure.getCause() : failure;
    }
}
