package io.nvmf4j.target.internal.fabrics;

import static io.nvmf4j.proto.Status.DO_NOT_RETRY;

import io.nvmf4j.core.reactor.Timer;
import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.proto.chap.ChapException;
import io.nvmf4j.proto.chap.Message;
import io.nvmf4j.proto.chap.Message.Failure1;
import io.nvmf4j.proto.chap.Message.Failure2;
import io.nvmf4j.proto.chap.Message.Negotiate;
import io.nvmf4j.proto.chap.Message.Success1;
import io.nvmf4j.proto.chap.Message.Success2;
import io.nvmf4j.proto.chap.MessageCodec;
import io.nvmf4j.proto.chap.Reason;
import io.nvmf4j.proto.fabrics.Fabrics;
import io.nvmf4j.target.internal.controller.Controller;
import io.nvmf4j.target.internal.nvm.NvmQueuePair;
import io.nvmf4j.target.internal.queue.QueuePair;
import io.nvmf4j.target.internal.queue.Reply;
import io.nvmf4j.target.internal.queue.TargetRequest;
import io.nvmf4j.target.internal.spec.Credentials;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Runs DH-HMAC-CHAP on one queue, one command at a time. The queue's reactor owns it, and the cryptography runs on
 * other threads.
 *
 * <p>A new queue gets one attempt. A queue that has authenticated may do so again at any time, and stays connected if
 * that fails. Its host was not obliged to reauthenticate, and Linux does so between changing one of its two keys and
 * the other.
 */
final class Authentication {
    /** How long a queue has to authenticate after its Connect. */
    static final Duration TIMEOUT = Duration.ofSeconds(30);

    /** How long a queue that has failed stays open, so that the last response reaches its host. */
    static final Duration LINGER = Duration.ofSeconds(1);

    private static final int MAX_TRANSFER_BYTES = 4 * MessageCodec.BUFFER_BYTES;

    /** What the host has to send next, once it has received what is {@link #outgoing}. */
    private enum Expected {
        NEGOTIATE,
        REPLY,
        SUCCESS2,
        NOTHING
    }

    private final ConnectHandshake handshake;
    private final QueuePair<?> queue;
    private final Controller controller;
    private final Timer deadline;
    private Expected expected = Expected.NEGOTIATE;
    private @Nullable ChapTransaction chap;
    private @Nullable Message outgoing;
    private int transaction;
    private boolean authenticated;
    private boolean hasFailed;

    Authentication(ConnectHandshake handshake, Controller controller) {
        this.handshake = handshake;
        this.queue = handshake.queue;
        this.controller = controller;
        this.deadline = queue.reactor.after(
                TIMEOUT,
                () -> queue.endNow(
                        hasFailed ? "it failed to authenticate" : "its " + TIMEOUT.toSeconds() + " s were over"));
    }

    /** Checks an Authentication Send or Receive, and sets its {@code transferBytes}. Returns a status. */
    int check(TargetRequest request) {
        Command command = request.slot.command;
        long bytes = Fabrics.authenticationBytes(command);
        if (!Fabrics.usesDhHmacChap(command) || bytes == 0 || bytes > MAX_TRANSFER_BYTES) {
            return Status.INVALID_FIELD | DO_NOT_RETRY;
        }
        request.transferBytes = (int) bytes;
        boolean inSequence = command.sendsData() ? authenticated || !hasFailed : outgoing != null;
        return inSequence ? Status.SUCCESS : Status.COMMAND_SEQUENCE_ERROR | DO_NOT_RETRY;
    }

    void execute(TargetRequest request) {
        if (!request.slot.command.sendsData()) {
            deliver(request, Objects.requireNonNull(outgoing));
            return;
        }
        try {
            accept(request, MessageCodec.decode(request.slot.data.slice().toArray(Wire.U8)));
        } catch (ChapException e) {
            reject(request, e);
        }
    }

    void onClosed(String reason) {
        deadline.cancel();
        if (!authenticated && !hasFailed) {
            report("its connection ended first (" + reason + "): it needs its key, as its --dhchap-secret");
        }
    }

    private void accept(TargetRequest request, Message message) throws ChapException {
        boolean inSequence = outgoing == null && message.transaction() == transaction;
        switch (message) {
            case Negotiate offer when authenticated || expected == Expected.NEGOTIATE -> begin(request, offer);
            case Message.Reply reply when inSequence && expected == Expected.REPLY -> verify(request, reply);
            case Success2 _
            when inSequence && expected == Expected.SUCCESS2 -> {
                onAuthenticated();
                queue.endHandshake(request, Reply.OK);
            }
            case Failure2 failure -> {
                fail(
                        failure.reason() == Reason.FAILED
                                ? "it rejects the target's proof: its --dhchap-ctrl-secret must be the controller key"
                                        + " that the target has for it"
                                : "it gave up: " + Reason.describe(failure.reason()));
                disconnectSoon();
                queue.endHandshake(request, Reply.OK);
            }
            default -> throw new ChapException(Reason.INCORRECT_MESSAGE, "it sent a message out of turn");
        }
    }

    private void begin(TargetRequest request, Negotiate offer) {
        transaction = offer.transaction();
        // I/O queues use the keys that their admin queue authenticated with, so a host can still open them after the
        // configured keys have changed.
        Credentials known = Objects.requireNonNull(controller.credentials());
        Credentials credentials = queue.isAdmin()
                ? controller.subsystem.spec().credentials().getOrDefault(controller.hostNqn, known)
                : known;
        compute(request, () -> new ChapTransaction(credentials, offer, handshake.connectHandler.random()), made -> {
            chap = made;
            outgoing = made.challenge;
            expected = Expected.REPLY;
            queue.endHandshake(request, Reply.OK);
        });
    }

    private void verify(TargetRequest request, Message.Reply reply) {
        ChapTransaction asked = Objects.requireNonNull(chap);
        compute(request, () -> asked.verify(reply, controller.hostNqn, controller.subsystemNqn), success -> {
            if (!authenticated && queue instanceof NvmQueuePair io) {
                queue.control.execute(() -> takeQueueId(request, io, success));
            } else {
                succeed(request, success);
            }
        });
    }

    /** Called on the control reactor. */
    private void takeQueueId(TargetRequest request, NvmQueuePair io, Success1 success) {
        if (controller.onQueueAuthenticated(io)) {
            resume(() -> succeed(request, success));
        } else {
            resume(() -> reject(
                    request, new ChapException(Reason.FAILED, "another of its connections has taken that queue id")));
        }
    }

    private void succeed(TargetRequest request, Success1 success) {
        outgoing = success;
        expected = success.response().length == 0 ? Expected.NOTHING : Expected.SUCCESS2;
        queue.endHandshake(request, Reply.OK);
    }

    private <T> void compute(TargetRequest request, Callable<T> work, Consumer<T> then) {
        request.park();
        handshake.connectHandler.cryptography.execute(() -> {
            if (queue.closed.isDone()) {
                return;
            }
            try {
                T result = work.call();
                resume(() -> then.accept(result));
            } catch (ChapException e) {
                resume(() -> reject(request, e));
            } catch (Exception e) {
                resume(() -> reject(request, new ChapException(Reason.FAILED, "the target could not check it: " + e)));
            }
        });
    }

    private void resume(Runnable step) {
        queue.reactor.execute(() -> {
            if (!queue.isEnding()) {
                step.run();
            }
        });
    }

    private void deliver(TargetRequest request, Message message) {
        byte[] bytes = MessageCodec.encode(message);
        if (bytes.length > request.transferBytes) {
            queue.endHandshake(request, Reply.refuse(Status.INVALID_FIELD));
            return;
        }
        outgoing = null;
        if (message instanceof Failure1) {
            disconnectSoon();
        } else if (message instanceof Success1 && expected == Expected.NOTHING) {
            onAuthenticated();
        }
        queue.endHandshake(request, Reply.of(MemorySegment.ofArray(bytes)));
    }

    private void onAuthenticated() {
        if (queue.isAdmin()) {
            controller.onAuthenticated(Objects.requireNonNull(chap).credentials);
        }
        authenticated = true;
        expected = Expected.NOTHING;
        chap = null;
        deadline.cancel();
        handshake.attach(controller);
    }

    /** The Send itself succeeds; the host learns of the failure from its next Receive. */
    private void reject(TargetRequest request, ChapException problem) {
        fail(String.valueOf(problem.getMessage()));
        outgoing = new Failure1(transaction, problem.reason);
        queue.endHandshake(request, Reply.OK);
    }

    private void fail(String problem) {
        expected = Expected.NOTHING;
        chap = null;
        outgoing = null;
        report(problem);
    }

    private void disconnectSoon() {
        if (!authenticated) {
            deadline.start(LINGER);
        }
    }

    private void report(String problem) {
        hasFailed = true;
        String message = "the host " + Text.quote(controller.hostNqn) + " of " + controller.subsystemNqn
                + (authenticated ? " stays connected, but failed to authenticate again: " : " failed to authenticate: ")
                + problem;
        queue.control.execute(() -> controller.listener.onRejected(queue.origin.remote(), message));
    }
}
