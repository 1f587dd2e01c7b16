package io.nvmf4j.target.internal.queue;

import io.nvmf4j.core.reactor.Handoff;
import io.nvmf4j.core.reactor.Poller;
import io.nvmf4j.core.reactor.Reactor;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;

/** Passes preallocated messages from any thread to one reactor. The reactor starts polling it at the first message. */
public final class Inbox implements Poller {
    /** A message. The reactor that it was last sent to owns it. */
    public abstract static class Message extends Handoff.Node {
        protected abstract void onArrival();

        /** Called if {@link #onArrival} threw. */
        protected abstract void onArrivalFailed(RuntimeException cause);
    }

    private final Reactor reactor;
    private final Handoff<Message> arrivals = new Handoff<>();
    private final AtomicBoolean polled = new AtomicBoolean();
    private @Nullable Message current;

    Inbox(Reactor reactor) {
        this.reactor = reactor;
    }

    public void send(Message message) {
        arrivals.offer(message);
        if (!polled.get() && polled.compareAndSet(false, true)) {
            reactor.execute(() -> reactor.add(Stage.INTAKE, this));
        }
        reactor.wake();
    }

    @Override
    public int poll() {
        int count = 0;
        for (Message message; (message = arrivals.poll()) != null; count++) {
            current = message;
            message.onArrival();
            current = null;
        }
        return count;
    }

    @Override
    public void fail(RuntimeException cause) {
        Message message = current;
        current = null;
        if (message != null) {
            message.onArrivalFailed(cause);
        }
    }
}
