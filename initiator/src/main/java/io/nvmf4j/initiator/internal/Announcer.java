package io.nvmf4j.initiator.internal;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.DeviceListener;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** Tells a device's listeners of changes, in order and off the reactors. Any thread may add and remove listeners. */
final class Announcer {
    private static final System.Logger LOG = System.getLogger(Announcer.class.getName());

    final List<DeviceListener> listeners = new CopyOnWriteArrayList<>();

    private final Executor executor;
    private CompletableFuture<Void> told = Futures.done();

    Announcer(Executor executor) {
        this.executor = executor;
    }

    /** Called on the control reactor. */
    void announce(Consumer<DeviceListener> news) {
        for (DeviceListener listener : listeners) {
            told = told.thenRunAsync(() -> news.accept(listener), executor).exceptionallyCompose(failure -> {
                LOG.log(Level.WARNING, "a device listener threw", Futures.cause(failure));
                return Futures.done();
            });
        }
    }
}
