package io.nvmf4j.interop.sim.host;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.initiator.internal.device.RemoteDevice;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.concurrent.CompletionException;

/** What the simulator needs of a device beyond its interface. */
final class Devices {
    private Devices() {}

    /** Closes a device as an interrupted {@code close} does, without waiting for a path. That call would block. */
    static void abandon(RemoteDevice device) {
        var _ = device.closeAsync();
        try {
            Object group = field(device, "multipath");
            Method stopWaiting = group.getClass().getDeclaredMethod("stopWaiting");
            stopWaiting.setAccessible(true);
            ((Reactor) field(device, "control")).execute(() -> invoke(stopWaiting, group));
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("cannot abandon a device", e);
        }
    }

    static Throwable causeOf(Throwable failure) {
        return failure instanceof CompletionException ? failure.getCause() : failure;
    }

    private static Object field(RemoteDevice device, String name) throws ReflectiveOperationException {
        Field field = RemoteDevice.class.getDeclaredField(name);
        field.setAccessible(true);
        return field.get(device);
    }

    private static void invoke(Method method, Object on) {
        try {
            method.invoke(on);
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("cannot abandon a device", e);
        }
    }
}
