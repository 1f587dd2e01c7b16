package io.nvmf4j.target.engine;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;
import static io.nvmf4j.proto.Status.SUCCESS;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.ConnectData;
import io.nvmf4j.proto.Fabrics;
import io.nvmf4j.proto.Status;
import org.jspecify.annotations.Nullable;

/**
 * How a queue joins a controller: its Connect, and then {@link Authentication} if the host has a key. The queue's reactor
 * owns it, and the {@link Connector} decides on the control reactor.
 */
final class Handshake {
    private final ServedQueue queue;

    /** Set by a Connect for a host that has a key. */
    private @Nullable Authentication authentication;

    Handshake(ServedQueue queue) {
        this.queue = queue;
    }

    /** Checks a Connect, an authentication command, or any command that comes before those are over. Returns a status. */
    int check(Request request) {
        Command command = request.slot.command;
        if (authentication != null && !Fabrics.isHandshake(command)) {
            return Status.AUTHENTICATION_REQUIRED | DO_NOT_RETRY;
        }
        boolean inTurn = authentication != null
                ? Fabrics.isAuthentication(command)
                : Fabrics.isConnect(command) && queue.controller == null;
        if (!inTurn || queue.connecting != null) {
            return Status.COMMAND_SEQUENCE_ERROR | DO_NOT_RETRY;
        }
        queue.connecting = request;
        request.transferBytes = ConnectData.BYTES;
        return authentication != null ? authentication.check(request) : SUCCESS;
    }

    void execute(Request request) {
        if (authentication != null) {
            authentication.execute(request);
        } else {
            connect(request);
        }
    }

    /** Whether an authentication has begun, which has a deadline of its own. */
    boolean hasAuthentication() {
        return authentication != null;
    }

    void onClosed(String reason) {
        if (authentication != null) {
            authentication.onClosed(reason);
        }
    }

    private void connect(Request request) {
        queue.beginExecuting(request);
        Command command = request.slot.command;
        ConnectData data = ConnectData.readFrom(request.slot.data.slice());
        queue.port
                .control()
                .execute(
                        () -> {
                            Connector.Outcome outcome = queue.port.connector().connect(queue, command, data);
                            queue.lane.reactor.execute(
                                    () -> onConnectDecided(request, outcome),
                                    cause -> queue.onInternalError(request, cause));
                        },
                        cause -> queue.lane.reactor.execute(() -> queue.onInternalError(request, cause)));
    }

    private void onConnectDecided(Request request, Connector.Outcome outcome) {
        Controller joined = outcome.controller();
        if (joined != null) {
            if (joined.credentials() == null) {
                queue.controller = joined;
            } else {
                authentication = new Authentication(queue, joined);
            }
            queue.onJoined(joined, request.slot.command);
        }
        queue.respond(request, outcome.reply());
    }
}
