package io.nvmf4j.interop.sim.host;

import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.admin.AsyncEvent;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.proto.fabrics.Property;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** One controller of a {@link KernelHost}, with an admin queue and one I/O queue. The host's reactor owns it. */
final class KernelController {
    /** The pages of the host's region: one for each Connect, one for Identify, and the rest for I/O. */
    static final int FIRST_IO_PAGE = 3;

    private static final int ENTRIES = 32;
    private static final Duration TICK = Duration.ofSeconds(4);
    private static final int KEEP_ALIVE_MILLIS = 10_000;

    final KernelQueue io = new KernelQueue(this::close);

    /** Completes when the target can no longer reach the region, and every command has ended. */
    final CompletableFuture<Void> closed = new CompletableFuture<>();

    private final KernelQueue admin = new KernelQueue(this::close);
    private final Reactor reactor;
    private final HostSession session;
    private final Region region;
    private final ConnectData identity;
    private final Timer timer;
    private boolean answered;
    private boolean closing;

    KernelController(Reactor reactor, HostSession session, Region region, ConnectData identity) {
        this.reactor = reactor;
        this.session = session;
        this.region = region;
        this.identity = identity;
        this.timer = reactor.timer(this::tick);
    }

    boolean isClosing() {
        return closing;
    }

    /** Like Linux, it identifies no namespace before the I/O queue is ready. */
    CompletableFuture<Void> open() {
        timer.start(TICK);
        int enabled = Property.CC_ENTRY_SIZES | Property.CC_ENABLE;
        return connect(admin, 0, ConnectData.ANY_CONTROLLER)
                .thenCompose(id -> ask(command -> Fabrics.propertySet(command, Property.CC, enabled))
                        .thenCompose(_ -> setFeature(Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(1)))
                        .thenCompose(_ -> setFeature(Admin.FEATURE_ASYNC_EVENTS, AsyncEvent.NAMESPACES_CHANGED.bit()))
                        .thenCompose(_ -> connect(io, 1, id.intValue() & 0xFFFF)))
                .thenRun(() -> answered = true);
    }

    CompletableFuture<Long> nextEvent() {
        return ask(command -> command.reset(Opcode.ASYNC_EVENT_REQUEST, 0));
    }

    /** The page is valid until the next one is read. */
    CompletableFuture<MemorySegment> read(Consumer<Command> build) {
        long offset = 2L * Region.PAGE_BYTES;
        return admin.send(slot -> {
                    build.accept(slot.command);
                    slot.data.set(region, offset, Region.PAGE_BYTES);
                })
                .thenApply(_ -> region.segment().asSlice(offset, Region.PAGE_BYTES));
    }

    void close() {
        if (!closing) {
            closing = true;
            timer.cancel();
            admin.end();
            io.end();
            var _ = session.close()
                    .thenComposeAsync(_ -> CompletableFuture.allOf(admin.drained(), io.drained()), reactor)
                    .thenRunAsync(() -> closed.complete(null), reactor);
        }
    }

    private CompletableFuture<Long> connect(KernelQueue queue, int queueId, int controllerId) {
        if (closing) {
            return CompletableFuture.failedFuture(new IOException("the controller has ended"));
        }
        long offset = (long) queueId * Region.PAGE_BYTES;
        new ConnectData(identity.hostId(), controllerId, identity.subsystemNqn(), identity.hostNqn())
                .writeTo(region.segment().asSlice(offset));
        return session.connect(new HostSession.QueueSettings(queueId, ENTRIES, controllerId, 0, TICK), reactor, queue)
                .thenCompose(_ -> queue.opened)
                .thenCompose(_ -> queueId == 0 && !closing ? session.register(region) : queue.opened)
                .thenCompose(_ -> queue.send(slot -> {
                    Fabrics.connect(slot.command, queueId, ENTRIES, queueId == 0 ? KEEP_ALIVE_MILLIS : 0, true);
                    slot.data.set(region, offset, ConnectData.BYTES);
                }));
    }

    private CompletableFuture<Long> setFeature(int feature, int value) {
        return ask(command -> Admin.setFeature(command, feature, value));
    }

    private CompletableFuture<Long> ask(Consumer<Command> build) {
        return admin.send(slot -> build.accept(slot.command));
    }

    /** Connecting, and then each Keep Alive, must end within one tick. */
    private void tick() {
        if (answered) {
            answered = false;
            var _ = ask(command -> command.reset(Opcode.KEEP_ALIVE, 0)).thenRun(() -> answered = true);
            timer.start(TICK);
        } else {
            close();
        }
    }
}
