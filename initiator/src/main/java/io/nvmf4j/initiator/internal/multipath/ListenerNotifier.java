package io.nvmf4j.initiator.internal.multipath;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.DeviceListener;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Executor;
import java.util.function.Consumer;

/** Calls a device's listeners, in order and never on a reactor. Any thread may add and remove listeners. */
public final class ListenerNotifier {
    private static final System.Logger LOG = System.getLogger(ListenerNotifier.class.getName());

    public final List<DeviceListener> listeners = new CopyOnWriteArrayList<>();

    private final Executor executor;
    private CompletableFuture<Void> lastCall = Futures.done();

    ListenerNotifier(Executor executor) {
        this.executor = executor;
    }

    /** Called on the control reactor. */
    void notifyListeners(Consumer<DeviceListener> call) {
        for (DeviceListener listener : listeners) {
            lastCall = lastCall.thenRunAsync(() -> call.accept(listener), executor)
                    .exceptionallyCompose(failure -> {
                        LOG.log(Level.WARNING, "a device listener threw", Futures.cause(failure));
                        return Futures.done();
                    });
        }
    }
}
