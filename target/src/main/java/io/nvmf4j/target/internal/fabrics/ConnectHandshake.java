package io.nvmf4j.target.internal.fabrics;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.target.internal.admin.AdminQueuePair;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.nvm.NvmQueuePair;
import io.nvmf4j.target.internal.queue.DisconnectReason;
import io.nvmf4j.target.internal.queue.QueueHandshake;
import io.nvmf4j.target.internal.queue.QueuePair;
import io.nvmf4j.target.internal.queue.TargetRequest;
import io.nvmf4j.target.internal.spec.TargetLimits;
import org.jspecify.annotations.Nullable;

/**
 * Takes a queue through its Connect, and then through {@link Authentication} if its host has a key. The queue's reactor owns
 * it. The {@link ConnectHandler} decides on the Connect on the control reactor.
 */
final class ConnectHandshake implements QueueHandshake {
    final QueuePair<?> queue;
    final ConnectHandler connectHandler;

    private final ListenerAcceptor acceptor;
    private final Timer deadline;

    /** Set by a Connect for a host that has a key. It has a deadline of its own. */
    private @Nullable Authentication authentication;

    ConnectHandshake(QueuePair<?> queue, ListenerAcceptor acceptor) {
        this.queue = queue;
        this.acceptor = acceptor;
        this.connectHandler = acceptor.connectHandler;
        this.deadline = queue.reactor.timer(this::onTimeout);
    }

    @Override
    public void onOpened() {
        deadline.start(TargetLimits.CONNECT_TIMEOUT);
    }

    private void onTimeout() {
        if (!queue.isEnding()) {
            queue.failController(
                    DisconnectReason.ERROR,
                    "no Connect succeeded within " + TargetLimits.CONNECT_TIMEOUT.toSeconds() + " s");
        }
    }

    @Override
    public int check(TargetRequest request) {
        Command command = request.slot.command;
        if (authentication != null && !Fabrics.isHandshake(command)) {
            return Status.AUTHENTICATION_REQUIRED | DO_NOT_RETRY;
        }
        boolean inSequence = authentication != null
                ? Fabrics.isAuthentication(command)
                : Fabrics.isConnect(command) && !queue.isAttached();
        if (!inSequence || !queue.beginHandshake(request)) {
            return Status.COMMAND_SEQUENCE_ERROR | DO_NOT_RETRY;
        }
        request.transferBytes = ConnectData.BYTES;
        return authentication != null ? authentication.check(request) : SUCCESS;
    }

    @Override
    public void execute(TargetRequest request) {
        if (authentication != null) {
            authentication.execute(request);
        } else {
            connect(request);
        }
    }

    @Override
    public void onClosed(String reason) {
        deadline.cancel();
        if (authentication != null) {
            authentication.onClosed(reason);
        }
    }

    /** Lets the queue take the controller's commands. */
    void attach(Controller controller) {
        if (queue instanceof NvmQueuePair io) {
            io.attach(controller);
        } else {
            ((AdminQueuePair) queue).attach(controller);
        }
    }

    private void connect(TargetRequest request) {
        queue.beginExecuting(request);
        Command command = request.slot.command;
        ConnectData data = ConnectData.readFrom(request.slot.data.slice());
        queue.control.execute(
                () -> {
                    ConnectHandler.Outcome outcome = connectHandler.connect(queue, acceptor, command, data);
                    queue.reactor.execute(
                            () -> onDecided(request, outcome), cause -> queue.onInternalError(request, cause));
                },
                cause -> queue.reactor.execute(() -> queue.onInternalError(request, cause)));
    }

    private void onDecided(TargetRequest request, ConnectHandler.Outcome outcome) {
        Controller joined = outcome.controller();
        if (joined != null) {
            deadline.cancel();
            if (joined.credentials() == null) {
                attach(joined);
            } else {
                authentication = new Authentication(this, joined);
            }
            queue.onConnected(request.slot.command);
        }
        request.respond(outcome.reply());
    }
}
