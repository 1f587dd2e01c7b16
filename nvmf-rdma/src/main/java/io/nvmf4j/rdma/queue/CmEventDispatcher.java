package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.os.ErrnoException;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Selector;
import io.nvmf4j.rdma.diagnosis.RdmaDiagnostics;
import io.nvmf4j.rdma.verbs.CmEvent;
import io.nvmf4j.rdma.verbs.CmId;
import io.nvmf4j.rdma.verbs.EventChannel;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Reads the connection manager's event channel of one listener or session, and calls each id's handler. Both happen on
 * the control reactor. The channel stays open until its owner and all of its ids have released it, which may be long
 * after the reactor has stopped.
 */
public final class CmEventDispatcher {
    private static final int MAX_EVENTS_PER_TURN = 64;

    private final Reactor control;
    private final RefCounted<EventChannel> channel;
    private final Map<CmId, Consumer<CmEvent>> handlers = new ConcurrentHashMap<>();
    private Selector.@Nullable Watch watch;
    private boolean stopped;

    /** Opens the channel, which may block. */
    public CmEventDispatcher(TransportContext context) throws IOException {
        EventChannel opened;
        try {
            opened = context.verbs().openChannel();
        } catch (ErrnoException e) {
            throw RdmaDiagnostics.explainOpen(context.verbs(), e);
        }
        this.control = context.control();
        this.channel = new RefCounted<>(opened, opened::close);
    }

    /**
     * Starts reading. Any thread may call it.
     *
     * @param onRequest handles connection requests, and must {@link #adopt} their ids
     * @param onBroken is called if the channel fails, after which no more events come
     */
    public void start(Consumer<CmEvent> onRequest, Consumer<String> onBroken) {
        control.execute(() -> {
            try {
                if (!stopped) {
                    watch = control.watch(channel.get().fd(), (_, _) -> read(onRequest, onBroken));
                }
            } catch (IOException e) {
                onBroken.accept(broken(e));
            }
        });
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

    /** Stops reading. Called on the control reactor. */
    public void stop() {
        stopped = true;
        if (watch != null) {
            watch.cancel();
            watch = null;
        }
    }

    /** Releases the owner's reference to the channel. If started, call {@link #stop} first. It may block. */
    public void release() throws IOException {
        channel.release();
    }

    private void read(Consumer<CmEvent> onRequest, Consumer<String> onBroken) {
        try {
            for (int i = 0; i < MAX_EVENTS_PER_TURN && !stopped; i++) {
                CmEvent event = channel.get().next();
                if (event == null) {
                    return;
                }
                Consumer<CmEvent> handler =
                        event.type() == CmEvent.Type.CONNECT_REQUEST ? onRequest : handlers.get(event.id());
                if (handler != null) {
                    handler.accept(event);
                }
            }
        } catch (IOException e) {
            stop();
            onBroken.accept(broken(e));
        }
    }

    private static String broken(IOException cause) {
        return "cannot read RDMA connection events: " + cause.getMessage();
    }
}
