package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.rdma.diagnosis.RdmaDiagnostics;
import io.nvmf4j.rdma.queue.DeviceCommands.Priority;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.EventChannel;
import java.io.IOException;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Reads the connection manager's event channel of one listener or session, and calls each id's handler on the control
 * reactor. A set-up thread fetches the events, because librdmacm opens devices and modifies queue pairs inside that
 * call. The channel stays open until its owner and all of its ids have released it, which may be long after the reactor
 * has stopped.
 */
public final class CmEventDispatcher {
    private static final int MAX_EVENTS_PER_FETCH = 64;

    private final TransportContext context;
    private final Reactor control;
    private final SerialExecutor fetches;
    private final RefCounted<EventChannel> channel;
    private final Map<CmId, Consumer<CmEvent>> handlers = new ConcurrentHashMap<>();
    private final Queue<CmEvent> fetched = new ConcurrentLinkedQueue<>();
    private Selector.@Nullable Watch watch;
    private boolean fetching;
    private volatile boolean stopped;

    /** Opens the channel of a session, which may block. */
    public CmEventDispatcher(TransportContext context) throws IOException {
        this(context, context.newSteps());
    }

    /** Opens a channel whose events are fetched by these steps. It may block. */
    public CmEventDispatcher(TransportContext context, SerialExecutor fetches) throws IOException {
        EventChannel opened;
        try {
            opened = context.verbs().openChannel();
        } catch (ErrnoException e) {
            throw RdmaDiagnostics.explainOpen(context.verbs(), e);
        }
        this.context = context;
        this.control = context.control();
        this.fetches = fetches;
        this.channel = new RefCounted<>(opened, opened::close);
    }

    /**
     * Starts reading. Any thread may call it.
     *
     * @param onRequest handles connection requests, and must {@link #adopt} their ids
     * @param onBroken is called if the channel fails, after which no more events come
     */
    public void start(Consumer<CmEvent> onRequest, Consumer<String> onBroken) {
        control.execute(() -> watch(onRequest, onBroken));
    }

    /** Whether events have arrived that are not handled yet. Called on the control reactor. */
    public boolean isFetching() {
        return fetching;
    }

    /** Creates an id, which may block. Do not call it after {@link #release}. */
    public RefCounted<CmId> createId(Consumer<CmEvent> handler) throws IOException {
        return adopt(channel.get().createId(), handler);
    }

    public RefCounted<CmId> adopt(CmId id, Consumer<CmEvent> handler) {
        channel.retain();
        handlers.put(id, handler);
        return new RefCounted<>(id, () -> {
            handlers.remove(id);
            id.close();
            channel.release();
        });
    }

    /** Stops reading these events, and those of the devices. Called on the control reactor. */
    public void stop() {
        stopped = true;
        cancelWatch();
        context.stop();
    }

    /**
     * Releases the owner's reference to the channel. If started, call {@link #stop} first. It may block, and waits for
     * a running fetch.
     */
    public synchronized void release() throws IOException {
        for (CmEvent event; (event = fetched.poll()) != null; ) {
            if (event.type() == CmEvent.Type.CONNECT_REQUEST) {
                event.id().close();
            }
        }
        channel.release();
    }

    private void watch(Consumer<CmEvent> onRequest, Consumer<String> onBroken) {
        try {
            if (!stopped) {
                watch = control.watch(channel.get().fd(), (_, _) -> onReadable(onRequest, onBroken));
            }
        } catch (IOException e) {
            onBroken.accept(broken(e));
        }
    }

    private void cancelWatch() {
        if (watch != null) {
            watch.cancel();
            watch = null;
        }
    }

    private void onReadable(Consumer<CmEvent> onRequest, Consumer<String> onBroken) {
        cancelWatch();
        fetching = true;
        fetches.run(Priority.EVENTS, () -> fetch(onRequest), control, failure -> {
            fetching = false;
            if (failure == null) {
                watch(onRequest, onBroken);
            } else if (!stopped) {
                stop();
                onBroken.accept(broken(failure));
            }
        });
    }

    /** Each event is passed on at once, since fetching the next may take long. */
    private synchronized void fetch(Consumer<CmEvent> onRequest) throws IOException {
        for (int i = 0; i < MAX_EVENTS_PER_FETCH && !stopped; i++) {
            CmEvent event = channel.get().next();
            if (event == null) {
                return;
            }
            fetched.add(event);
            control.execute(() -> dispatchNext(onRequest));
        }
    }

    private void dispatchNext(Consumer<CmEvent> onRequest) {
        if (stopped) {
            return;
        }
        CmEvent event = fetched.remove();
        Consumer<CmEvent> handler = event.type() == CmEvent.Type.CONNECT_REQUEST ? onRequest : handlers.get(event.id());
        if (handler != null) {
            handler.accept(event);
        }
    }

    private static String broken(IOException cause) {
        return "cannot read RDMA connection events: " + cause.getMessage();
    }
}
