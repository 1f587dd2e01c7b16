package io.nvmf4j.initiator.internal.multipath;

import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.initiator.internal.controller.Association;
import io.nvmf4j.initiator.internal.io.IoChannel;
import io.nvmf4j.initiator.internal.io.PathTable;
import io.nvmf4j.initiator.internal.io.QueuePairConnector;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/**
 * The I/O channels of one device, among which it divides each controller's I/O queues. Shared channels serve the
 * blocking and future APIs, and each polled queue has a channel of its own. The control reactor owns it.
 */
public final class ChannelSet {
    /** A target that goes away may end a queue that is connecting a moment before it ends the controller. */
    private static final Duration LOSS_MARGIN = Duration.ofMillis(50);

    private final List<QueuePairConnector> shared = new ArrayList<>();
    private final List<QueuePairConnector> polled = new ArrayList<>();
    private final Reactor control;
    private volatile int connectedShared = 1;

    ChannelSet(Reactor control) {
        this.control = control;
    }

    /** From any thread: how many shared channels, from the first on, have a queue on every usable controller. */
    public int connectedSharedCount() {
        return connectedShared;
    }

    public void addShared(IoChannel channel) {
        shared.add(new QueuePairConnector(channel));
    }

    void addPolled(QueuePairConnector connector) {
        polled.add(connector);
    }

    public void removePolled(QueuePairConnector connector) {
        polled.remove(connector);
    }

    /** One shared channel can do the work of all, so where queues are short they leave one for each polled channel. */
    CompletableFuture<Void> connectShared(Association association) {
        association.sharedQueues = Math.clamp(association.queueCount - polled.size(), 1, shared.size());
        return Futures.all(
                shared.stream().limit(association.sharedQueues).map(connector -> connector.connect(association)));
    }

    /** Connects the polled channels to a controller that has just come into use. */
    void connectPolled(Association association) {
        polled.forEach(connector -> connector.keepConnecting(association));
    }

    /** Connects a new polled channel to every controller. It fails only if all of them refuse, and none was lost. */
    CompletableFuture<Void> connectNew(QueuePairConnector connector, List<Association> live) {
        List<CompletableFuture<Void>> attempts =
                live.stream().map(connector::connect).toList();
        return Futures.orUndo(Futures.all(attempts), () -> Futures.pause(control, LOSS_MARGIN))
                .exceptionallyCompose(failure -> {
                    if (attempts.stream().allMatch(CompletableFuture::isCompletedExceptionally)
                            && live.stream().noneMatch(Association::isLost)) {
                        return failedFuture(failure);
                    }
                    for (int i = 0; i < live.size(); i++) {
                        if (attempts.get(i).isCompletedExceptionally()) {
                            connector.keepConnecting(live.get(i));
                        }
                    }
                    return Futures.done();
                });
    }

    void expectPaths(PathTable table) {
        connectedShared = Math.max(Math.min(table.fewestQueues(), shared.size()), 1);
        channels().forEach(channel -> channel.expectPaths(table));
    }

    void sendPaths(PathTable table) {
        channels().forEach(channel -> channel.sendPaths(table));
    }

    CompletableFuture<Void> closeShared() {
        return Futures.all(shared.stream().map(QueuePairConnector::close));
    }

    private Stream<IoChannel> channels() {
        return Stream.concat(shared.stream(), polled.stream()).map(connector -> connector.channel);
    }
}
