package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.concurrent.Step;
import io.nvmf4j.core.log.QuietLog;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.rdma.diagnosis.DeviceErrors;
import io.nvmf4j.rdma.verbs.DeviceEvent;
import io.nvmf4j.rdma.verbs.RcQueuePair;
import io.nvmf4j.rdma.verbs.RdmaDevice;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Reads one device's asynchronous events, logs them, and passes them to its listeners and connections. Thread-safe.
 *
 * <p>Any control reactor may stop first, so each one that uses the device watches its descriptor. A set-up thread
 * fetches the events, because some providers flush a queue pair inside that call. It is not one of the
 * {@link DeviceCommands}, so a device that is stuck in all of those can still report its failure.
 */
public final class AsyncEventDispatcher {
    private static final int MAX_EVENTS_PER_FETCH = 64;

    /** It is called on a set-up thread, and must not block. */
    @FunctionalInterface
    public interface Handler {
        /** The description names the device and the event. */
        void onEvent(DeviceEvent event, String description);
    }

    private final RdmaDevice device;
    private final QuietLog log;

    /** Held while an event is fetched. No reactor takes it. */
    private final Object fetchLock = new Object();

    /** By queue pair. A subscriber without one has a key of its own. */
    private final Map<Object, Handler> handlers = new LinkedHashMap<>();

    private final Map<Reactor, Watcher> watchers = new HashMap<>();
    private boolean unreadable;

    AsyncEventDispatcher(RdmaDevice device, QuietLog log) {
        this.device = device;
        this.log = log;
    }

    /**
     * The handler gets this queue pair's events, and all that are not about a queue pair. Run the returned step, which
     * may block, before closing the id that keeps the device open.
     */
    synchronized Step subscribe(TransportContext context, @Nullable RcQueuePair queuePair, Handler handler) {
        Object key = queuePair == null ? new Object() : queuePair;
        handlers.put(key, handler);
        unreadable = false;
        if (!context.isStopped()) {
            Watcher watcher = watchers.computeIfAbsent(context.control(), _ -> new Watcher(context));
            watcher.users.merge(context, 1, Integer::sum);
            if (watcher.watch == null) {
                watcher.reactor.execute(watcher::update);
            }
        }
        return () -> {
            if (unsubscribe(context, key)) {
                awaitFetch();
            }
        };
    }

    /** Called on the context's control reactor. */
    synchronized void stopWatching(TransportContext context) {
        Watcher watcher = watchers.get(context.control());
        if (watcher != null) {
            watcher.users.remove(context);
            watcher.cancelIfUnused();
        }
    }

    /** Returns whether it was the last subscriber. */
    private synchronized boolean unsubscribe(TransportContext context, Object key) {
        handlers.remove(key);
        Watcher watcher = watchers.get(context.control());
        if (watcher != null) {
            watcher.users.computeIfPresent(context, (_, count) -> count == 1 ? null : count - 1);
            if (watcher.users.isEmpty()) {
                watcher.reactor.execute(watcher::update);
            }
        }
        return handlers.isEmpty();
    }

    /** librdmacm may close the device together with its last id, so no fetch may still be running then. */
    private void awaitFetch() {
        synchronized (fetchLock) {
            log.event(Level.DEBUG, "no longer reading the events of " + device.name());
        }
    }

    private void fetch() throws IOException {
        for (int i = 0; i < MAX_EVENTS_PER_FETCH; i++) {
            synchronized (fetchLock) { // It also keeps the events in order.
                DeviceEvent event = hasSubscribers() ? device.nextAsyncEvent() : null;
                if (event == null) {
                    return;
                }
                dispatch(event);
            }
        }
    }

    private synchronized boolean hasSubscribers() {
        return !handlers.isEmpty();
    }

    private void dispatch(DeviceEvent event) {
        String description = DeviceErrors.describe(event, device.name());
        String detail = event.element() instanceof RcQueuePair queuePair ? "queue pair " + queuePair.number() : "";
        // A fatal event is logged too, because its queue may already have ended with a flush, which has no cause.
        switch (event.type()) {
            case QP_LAST_WQE_REACHED, COMM_EST -> {}
            case QP_FATAL, QP_REQ_ERR, QP_ACCESS_ERR, CQ_ERR, SRQ_ERR -> {
                if (event.element() == null) {
                    log.problem(Level.INFO, description, "it belongs to another library, or is being destroyed");
                    return;
                }
                log.problem(Level.WARNING, description, detail);
            }
            case DEVICE_FATAL, PORT_ERR -> log.event(Level.WARNING, description);
            case PORT_ACTIVE -> log.event(Level.INFO, description);
            case LID_CHANGE, PKEY_CHANGE, SM_CHANGE, GID_CHANGE -> log.problem(Level.INFO, description, "");
        }
        handlersOf(event).forEach(handler -> handler.onEvent(event, description));
    }

    private synchronized List<Handler> handlersOf(DeviceEvent event) {
        return switch (event.type()) {
            case QP_FATAL, QP_REQ_ERR, QP_ACCESS_ERR, QP_LAST_WQE_REACHED, COMM_EST -> {
                Handler handler = handlers.get(event.element());
                yield handler == null ? List.of() : List.of(handler);
            }
            default -> List.copyOf(handlers.values());
        };
    }

    /** The descriptor of a removed device stays readable and gives only errors, so it must not be watched again. */
    private void onUnreadable(IOException cause) {
        synchronized (this) {
            unreadable = true;
        }
        DeviceEvent fatal = new DeviceEvent(DeviceEvent.Type.DEVICE_FATAL, null, 0);
        String description = DeviceErrors.unreadableEvents(device.name(), cause);
        log.problem(description);
        handlersOf(fatal).forEach(handler -> handler.onEvent(fatal, description));
    }

    /** One control reactor's watch. Its methods run on that reactor, and the dispatcher's lock guards its fields. */
    private final class Watcher {
        final Reactor reactor;
        final Map<TransportContext, Integer> users = new HashMap<>();
        Selector.@Nullable Watch watch;

        private final SerialExecutor steps;
        private boolean fetching;

        Watcher(TransportContext context) {
            reactor = context.control();
            steps = new SerialExecutor(context.platform().blocking());
        }

        void update() {
            try {
                synchronized (AsyncEventDispatcher.this) {
                    cancelIfUnused();
                    if (watch == null && !users.isEmpty() && !fetching && !unreadable) {
                        watch = reactor.watch(device.asyncEventFd(), (_, _) -> onReadable());
                    }
                }
            } catch (IOException e) {
                onUnreadable(e);
            }
        }

        void cancelIfUnused() {
            if (users.isEmpty()) {
                cancel();
                watchers.remove(reactor, this);
            }
        }

        private void onReadable() {
            synchronized (AsyncEventDispatcher.this) {
                cancel();
                fetching = true;
            }
            steps.run(AsyncEventDispatcher.this::fetch, Runnable::run, failure -> {
                if (failure != null) {
                    onUnreadable(failure);
                }
                reactor.execute(this::onFetched);
            });
        }

        private void onFetched() {
            synchronized (AsyncEventDispatcher.this) {
                fetching = false;
            }
            update();
        }

        private void cancel() {
            if (watch != null) {
                watch.cancel();
                watch = null;
            }
        }
    }
}
