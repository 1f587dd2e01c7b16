package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.transport.DisconnectKind;
import io.nvmf4j.rdma.verbs.DeviceEvent;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Decides what a device's asynchronous events mean for one connection. It tells the queue on its owner, and the observer
 * on the control reactor. No method blocks.
 */
final class ConnectionEvents {
    private final CmConnection connection;
    private final Reactor control;
    private final Map<Object, Runnable> dependencies = new ConcurrentHashMap<>();
    private volatile CmConnection.@Nullable Observer observer;

    /** Only the owner's thread touches it. */
    private @Nullable RdmaQueue queue;

    /** The events that came before there was a queue. Only the owner's thread touches them. */
    private final List<Consumer<RdmaQueue>> earlyEvents = new ArrayList<>();

    ConnectionEvents(CmConnection connection, Reactor control) {
        this.connection = connection;
        this.control = control;
    }

    void observe(CmConnection.Observer added) {
        observer = added;
    }

    void dependOn(Object element, Runnable onFailed) {
        dependencies.put(element, onFailed);
    }

    /** Called on the queue's owner. */
    void attach(RdmaQueue attached) {
        queue = attached;
        earlyEvents.forEach(event -> event.accept(attached));
        earlyEvents.clear();
    }

    /** Runs on the thread that fetched the event. */
    void onEvent(DeviceEvent event, String description, Reactor owner, CompletionPoller poller, int port) {
        switch (event.type()) {
            case QP_REQ_ERR, QP_ACCESS_ERR -> fail(description, DisconnectKind.ERROR, owner);
            case QP_FATAL -> fail(description, DisconnectKind.LINK_LOST, owner);
            case CQ_ERR, SRQ_ERR, DEVICE_FATAL -> {
                Object element = event.element(); // Null for the whole device.
                boolean failed = element == null || element.equals(poller.completions);
                if (failed) {
                    poller.markBroken();
                }
                for (Map.Entry<Object, Runnable> dependency : dependencies.entrySet()) {
                    if (element == null || element.equals(dependency.getKey())) {
                        owner.execute(dependency.getValue());
                        failed = true;
                    }
                }
                if (failed) {
                    fail(description, DisconnectKind.LINK_LOST, owner);
                }
            }
            case QP_LAST_WQE_REACHED -> tellQueue(owner, RdmaQueue::onLastWqeReached);
            case COMM_EST -> connection.notifyEstablished();
            case PORT_ERR, PORT_ACTIVE -> {
                if (event.port() == port) {
                    tellObserver(told -> told.onPortChanged(event.type() == DeviceEvent.Type.PORT_ACTIVE, description));
                }
            }
            case LID_CHANGE, PKEY_CHANGE, SM_CHANGE, GID_CHANGE -> {}
        }
    }

    private void fail(String description, DisconnectKind kind, Reactor owner) {
        String reason = description + ", which ended " + connection.name();
        tellQueue(owner, told -> told.onLost(reason, kind));
        tellObserver(told -> told.onFailed(reason));
    }

    private void tellQueue(Reactor owner, Consumer<RdmaQueue> event) {
        owner.execute(() -> {
            if (queue == null) {
                earlyEvents.add(event);
            } else {
                event.accept(queue);
            }
        });
    }

    private void tellObserver(Consumer<CmConnection.Observer> event) {
        CmConnection.Observer told = observer;
        if (told != null) {
            control.execute(() -> event.accept(told));
        }
    }
}
