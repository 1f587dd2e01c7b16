package io.nvmf4j.initiator.internal;

import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Connects and ends the links of one lane. The control reactor owns it, and reaches the lane only by its mailbox. */
final class LaneKeeper {
    private static final System.Logger LOG = System.getLogger(LaneKeeper.class.getName());
    private static final String STAGE = "connecting an I/O queue";
    private static final Duration RELINK_DELAY = Duration.ofSeconds(1);
    private static final Duration ID_RELEASE_DELAY = Duration.ofMillis(50);
    private static final int MAX_REFUSALS = 3;

    final Lane lane;

    private final List<Link> links = new ArrayList<>();
    private boolean closing;

    LaneKeeper(Lane lane) {
        this.lane = lane;
    }

    /** Whether some link is on its way up or down, which takes turns of the lane's reactor. */
    boolean isChanging() {
        return links.stream()
                .anyMatch(link -> closing
                        || !link.connected.isDone()
                        || link.connected.isCompletedExceptionally()
                        || link.association.cache.isDisconnected()
                        || link.association.connection.isClosing());
    }

    CompletableFuture<Void> link(Association association) {
        return link(association, 1);
    }

    /** Links a polled lane to a controller that the device is using already, for as long as it takes. */
    void keepLinking(Association association) {
        if (closing || association.cache.isDisconnected()) {
            return;
        }
        Futures.when(link(association), failure -> {
            if (failure != null) {
                LOG.log(Level.DEBUG, () -> Futures.message(failure));
                if (!closing) {
                    lane.post(() -> lane.onLinkFailed(association));
                }
                lane.control.after(RELINK_DELAY, () -> keepLinking(association));
            }
        });
    }

    /** The lane must have nothing pending. When the future completes, it has let go of its reactor. */
    CompletableFuture<Void> close() {
        closing = true;
        List<Link> ending = List.copyOf(links);
        ending.forEach(this::end);
        CompletableFuture<Void> stopped = new CompletableFuture<>();
        Futures.when(
                Futures.all(ending.stream().map(link -> link.ended).toList()),
                _ -> lane.post(() -> {
                    lane.stop();
                    lane.control.execute(() -> Futures.complete(stopped));
                }));
        return stopped;
    }

    /** A target refuses a queue id whose previous connection it is still tearing down, so a refusal is tried again. */
    private CompletableFuture<Void> link(Association association, int attempt) {
        return tryLink(association).exceptionallyCompose(failure -> {
            if (attempt == MAX_REFUSALS || Refusal.codeOf(failure) < 0) {
                return failedFuture(failure);
            }
            return Futures.pause(lane.control, ID_RELEASE_DELAY.multipliedBy(attempt))
                    .thenCompose(_ -> link(association, attempt + 1));
        });
    }

    private CompletableFuture<Void> tryLink(Association association) {
        Connection connection = association.connection;
        Integer queueId = closing || connection.isClosing() ? null : association.freeQueueIds.poll();
        if (queueId == null) {
            String reason = closing || connection.isClosing() ? "the connection was closed" : noFreeQueue(association);
            return failedFuture(connection.failure(STAGE, new IOException(reason)));
        }
        Link link = new Link(lane, association, queueId);
        links.add(link);
        connection.retainRegion();
        Futures.when(link.ended, _ -> {
            links.remove(link);
            association.freeQueueIds.add(queueId);
            connection.releaseRegion();
        });
        CompletableFuture<Void> linked = connection
                .stage(STAGE, connection.options.connectTimeout().plus(Connection.TRANSPORT_GRACE), () -> open(link))
                .thenCompose(_ -> connection.stage(STAGE, () -> link.connected));
        return Futures.orUndo(linked, () -> {
            link.connected.completeExceptionally(new IOException("given up"));
            end(link);
            return Futures.done();
        });
    }

    private static String noFreeQueue(Association association) {
        Options options = association.connection.options;
        return "all " + association.queueCount + " I/O queues that the target granted are in use, "
                + association.sharedQueues + " of them for blocking calls and futures: "
                + (association.queueCount < options.ioQueues() + options.polledQueues()
                        ? "use fewer, or raise the target's limit"
                        : "close one, or ask for more with Options.Builder.polledQueues");
    }

    private CompletableFuture<Void> open(Link link) {
        Connection connection = link.association.connection;
        ControllerReport controller = link.association.controller;
        var settings = new HostSession.QueueSettings(
                link.queueId,
                Math.clamp(controller.maxQueueEntries(), 2, lane.entries),
                controller.controllerId(),
                controller.inCapsuleBytes(),
                connection.options.connectTimeout());
        CompletableFuture<Void> opened =
                Futures.attempt(() -> connection.session().connect(settings, lane.reactor, link));
        Futures.when(opened, failure -> {
            if (failure != null) {
                Futures.complete(link.ended);
            } else {
                lane.post(() -> {}); // The transport wrote to the reactor's mailbox, which nobody may be reading.
            }
        });
        return opened;
    }

    private void end(Link link) {
        lane.post(() -> {
            if (lane.pending() > 0) {
                link.fail("an I/O queue connected too late"); // If it is in use by now, its controller must be fenced.
            } else {
                link.close(new IOException("the queue was closed"));
                lane.reroute();
            }
        });
    }
}
