package io.nvmf4j.initiator.internal.io;

import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.controller.HostController;
import io.nvmf4j.initiator.internal.controller.RefusedException;
import io.nvmf4j.initiator.internal.model.IdentifiedController;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Connects and disconnects one channel's queue pairs. The control reactor owns it, and posts tasks to the channel. */
public final class QueuePairConnector {
    private static final System.Logger LOG = System.getLogger(QueuePairConnector.class.getName());
    private static final String STAGE = "connecting an I/O queue";
    private static final Duration RECONNECT_DELAY = Duration.ofSeconds(1);
    private static final Duration ID_RELEASE_DELAY = Duration.ofMillis(50);
    private static final int MAX_REFUSALS = 3;

    public final IoChannel channel;

    private final List<IoQueuePair> queuePairs = new ArrayList<>();
    private boolean closing;

    public QueuePairConnector(IoChannel channel) {
        this.channel = channel;
    }

    /** Whether a queue pair is connecting or disconnecting, which needs someone to run the channel's reactor. */
    public boolean isChanging() {
        return queuePairs.stream()
                .anyMatch(queuePair -> closing
                        || !queuePair.connected.isDone()
                        || queuePair.connected.isCompletedExceptionally()
                        || queuePair.association.isLost()
                        || queuePair.association.controller.isClosing());
    }

    public CompletableFuture<Void> connect(Association association) {
        return connect(association, 1);
    }

    /** Connects a polled channel to a controller that is already in use, and retries until that works. */
    public void keepConnecting(Association association) {
        if (closing || association.isLost()) {
            return;
        }
        Futures.when(connect(association), failure -> {
            if (failure != null) {
                LOG.log(Level.DEBUG, () -> Futures.message(failure));
                if (!closing) {
                    channel.post(() -> channel.onConnectFailed(association));
                }
                channel.control.after(RECONNECT_DELAY, () -> keepConnecting(association));
            }
        });
    }

    /** The channel must have nothing pending. When the future completes, the channel no longer uses its reactor. */
    public CompletableFuture<Void> close() {
        closing = true;
        List<IoQueuePair> ending = List.copyOf(queuePairs);
        ending.forEach(this::end);
        CompletableFuture<Void> stopped = new CompletableFuture<>();
        Futures.when(
                Futures.all(ending.stream().map(queuePair -> queuePair.ended)),
                _ -> channel.post(() -> {
                    channel.stop();
                    channel.control.execute(() -> Futures.complete(stopped));
                }));
        return stopped;
    }

    /** A target refuses a queue id while it tears down that id's previous connection, so a refusal is retried. */
    private CompletableFuture<Void> connect(Association association, int attempt) {
        return tryConnect(association).exceptionallyCompose(failure -> {
            if (attempt == MAX_REFUSALS || RefusedException.statusCodeOf(failure) < 0) {
                return failedFuture(failure);
            }
            return Futures.pause(channel.control, ID_RELEASE_DELAY.multipliedBy(attempt))
                    .thenCompose(_ -> connect(association, attempt + 1));
        });
    }

    private CompletableFuture<Void> tryConnect(Association association) {
        HostController controller = association.controller;
        Integer queueId = closing || controller.isClosing() ? null : association.freeQueueIds.poll();
        if (queueId == null) {
            String reason = closing || controller.isClosing() ? "the connection was closed" : noFreeQueue(association);
            return failedFuture(controller.failure(STAGE, new IOException(reason)));
        }
        IoQueuePair queuePair = new IoQueuePair(channel, association, queueId);
        queuePairs.add(queuePair);
        controller.retainRegion();
        Futures.when(queuePair.ended, _ -> {
            queuePairs.remove(queuePair);
            queuePair.reportLoss(); // Again, in case an exception kept the first report from being sent.
            association.freeQueueIds.add(queueId);
            controller.releaseRegion();
        });
        CompletableFuture<Void> ready = controller
                .transportStage(STAGE, () -> open(queuePair))
                .thenCompose(_ -> controller.ownStage(STAGE, () -> queuePair.connected));
        return Futures.orUndo(ready, () -> {
            queuePair.connected.completeExceptionally(new IOException("given up"));
            end(queuePair);
            return Futures.done();
        });
    }

    private static String noFreeQueue(Association association) {
        Options options = association.controller.options;
        return "all " + association.queueCount + " I/O queues that the target granted are in use, "
                + association.sharedQueues + " of them for blocking calls and futures: "
                + (association.queueCount < options.ioQueues() + options.polledQueues()
                        ? "use fewer, or raise the target's limit"
                        : "close one, or ask for more with Options.Builder.polledQueues");
    }

    private CompletableFuture<Void> open(IoQueuePair queuePair) {
        HostController controller = queuePair.association.controller;
        IdentifiedController info = queuePair.association.info;
        var settings = new HostSession.QueueSettings(
                queuePair.queueId,
                Math.clamp(info.maxQueueEntries(), 2, channel.entries),
                info.controllerId(),
                info.inCapsuleBytes(),
                controller.options.connectTimeout());
        CompletableFuture<Void> opened =
                Futures.attempt(() -> controller.session().connect(settings, channel.reactor, queuePair));
        Futures.when(opened, failure -> {
            if (failure != null) {
                Futures.complete(queuePair.ended);
            } else {
                channel.post(() -> {}); // The transport has posted to the reactor, and some thread must run it.
            }
        });
        return opened;
    }

    private void end(IoQueuePair queuePair) {
        channel.post(() -> {
            if (channel.pending() > 0) {
                queuePair.fail("an I/O queue connected too late"); // It may be in use, so fence its controller.
            } else {
                queuePair.close(new IOException("the queue was closed"));
                channel.reroute();
            }
        });
    }
}
