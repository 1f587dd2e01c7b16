package io.nvmf4j.initiator.internal.controller;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;

import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.chap.ChapException;
import io.nvmf4j.proto.chap.DhGroup;
import io.nvmf4j.proto.chap.Hash;
import io.nvmf4j.proto.chap.KeyExchange;
import io.nvmf4j.proto.chap.Message;
import io.nvmf4j.proto.chap.Message.Challenge;
import io.nvmf4j.proto.chap.Message.Failure1;
import io.nvmf4j.proto.chap.Message.Failure2;
import io.nvmf4j.proto.chap.Message.Negotiate;
import io.nvmf4j.proto.chap.Message.Reply;
import io.nvmf4j.proto.chap.Message.Success1;
import io.nvmf4j.proto.chap.Message.Success2;
import io.nvmf4j.proto.chap.MessageCodec;
import io.nvmf4j.proto.chap.Reason;
import io.nvmf4j.proto.chap.Secret;
import io.nvmf4j.proto.chap.Transcript;
import io.nvmf4j.proto.fabrics.Fabrics;
import java.io.IOException;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.random.RandomGenerator;

/**
 * The host's side of one DH-HMAC-CHAP transaction (Base 2.2 section 8.3.4). The control reactor owns it, and the
 * cryptography runs on another thread.
 */
public final class HostAuthenticator {
    /** The queue that is being authenticated. */
    public interface Channel {
        /** Runs Authentication Send or Receive. Completes on the control reactor, with what the buffer then holds. */
        CompletableFuture<byte[]> authenticate(int type, byte[] data);
    }

    /** {@code proof} is the response that the controller must give, or empty if only the host authenticates. */
    @SuppressWarnings("ArrayRecordComponent")
    private record Answer(Reply reply, byte[] proof) {}

    private static final String NOT_ACCEPTED = "the target is not accepted: ";

    private final HostController controller;
    private final Channel channel;
    private final HostSecrets secrets;
    private final String hostNqn;
    private final int queueId;
    private final int transaction;

    /** A queue authenticates only once, so the transaction id is derived from the queue id. */
    public HostAuthenticator(HostController controller, int queueId, Channel channel) {
        this.controller = controller;
        this.channel = channel;
        this.secrets = controller.secrets();
        this.hostNqn = controller.options.hostNqn();
        this.queueId = queueId;
        this.transaction = queueId + 1;
    }

    /**
     * Loads the cryptography by computing a response that is never sent. The first one takes a slow machine seconds,
     * and after Connect the target's keep-alive timeout runs. It may block.
     */
    static void rehearse(HostSecrets secrets, RandomGenerator random) throws ChapException {
        byte[] challenge = Transcript.newChallenge(Hash.SHA256, random);
        byte[] response = new Transcript(Hash.SHA256, 0, challenge, "", "")
                .hostResponse(Objects.requireNonNull(secrets.host()), challenge, 1);
        MessageCodec.decode(MessageCodec.encode(new Success1(0, response.length, response)));
    }

    public CompletableFuture<Void> run() {
        if (secrets.host() == null) {
            return failedFuture(RefusedException.permanent(FailureCause.NO_KEY.seen(
                    "the target demands authentication, and the host " + Text.quote(hostNqn) + " has no secret",
                    "give it with --dhchap-secret or Options.Builder.dhchapSecret")));
        }
        Negotiate offer = new Negotiate(
                transaction,
                0,
                Arrays.stream(Hash.values()).map(hash -> hash.id).toList(),
                Arrays.stream(DhGroup.values()).map(group -> group.id).toList());
        return exchange(offer, Challenge.class)
                .thenCompose(challenge -> controller.compute(queueId, () -> answer(challenge)))
                .thenCompose(answer -> exchange(answer.reply(), Success1.class)
                        .exceptionallyCompose(this::onNoResult)
                        .thenCompose(success -> verifyController(success, answer.proof())))
                .exceptionallyCompose(this::onFailure);
    }

    private CompletableFuture<Void> send(Message message) {
        return channel.authenticate(Fabrics.AUTHENTICATION_SEND, MessageCodec.encode(message))
                .thenRun(() -> {});
    }

    private <T extends Message> CompletableFuture<T> exchange(Message request, Class<T> expected) {
        return send(request)
                .thenCompose(
                        _ -> channel.authenticate(Fabrics.AUTHENTICATION_RECEIVE, new byte[MessageCodec.BUFFER_BYTES]))
                .thenCompose(bytes -> Futures.attempt(() -> {
                    Message message = MessageCodec.decode(bytes);
                    if (message instanceof Failure1 failure) {
                        throw explain(failure.reason()).failure();
                    } else if (!expected.isInstance(message) || message.transaction() != transaction) {
                        throw new ChapException(Reason.INCORRECT_MESSAGE, "it sent a message out of turn");
                    }
                    return completedFuture(expected.cast(message));
                }));
    }

    /** Linux closes the connection as it sends AUTH_Failure1, so that message does not always arrive. */
    private CompletableFuture<Success1> onNoResult(Throwable failure) {
        Throwable cause = Futures.cause(failure);
        if (!(cause instanceof IOException)
                || cause instanceof RefusedException
                || Diagnosis.of(cause).isPresent()
                || controller.isClosing()) {
            return failedFuture(failure);
        }
        Diagnosis refusal = explain(Reason.FAILED);
        String seen = "instead of a result, " + cause.getMessage() + ", so probably " + refusal.seen();
        return failedFuture(refusal.cause().seen(seen, refusal.remedy()).failure(cause));
    }

    private Answer answer(Challenge asked) throws ChapException {
        Hash hash = Hash.of(asked.hashId())
                .filter(chosen -> chosen.sizeBytes == asked.challenge().length)
                .orElseThrow(() -> new ChapException(Reason.HASH_UNUSABLE, "it chose a hash that was not offered"));
        DhGroup group = DhGroup.of(asked.groupId())
                .orElseThrow(() -> new ChapException(Reason.GROUP_UNUSABLE, "it chose a group that was not offered"));
        RandomGenerator random = controller.platform.random();
        KeyExchange exchange = new KeyExchange(group, random);
        Transcript transcript =
                new Transcript(hash, transaction, exchange.sharedSecret(asked.publicValue()), hostNqn, controller.nqn);
        byte[] response =
                transcript.hostResponse(Objects.requireNonNull(secrets.host()), asked.challenge(), asked.sequence());
        Secret controllerSecret = secrets.controller();
        if (controllerSecret == null) {
            return new Answer(new Reply(transaction, response, 0, new byte[0], exchange.publicValue()), new byte[0]);
        }
        int sequence = Transcript.newSequence(random);
        byte[] challenge = Transcript.newChallenge(hash, random);
        return new Answer(
                new Reply(transaction, response, sequence, challenge, exchange.publicValue()),
                transcript.controllerResponse(controllerSecret, challenge, sequence));
    }

    private CompletableFuture<Void> verifyController(Success1 success, byte[] proof) {
        if (proof.length == 0) {
            return Futures.done();
        } else if (MessageDigest.isEqual(proof, success.response())) {
            return send(new Success2(transaction));
        }
        Diagnosis unproven = FailureCause.WRONG_CONTROLLER_KEY.seen(
                NOT_ACCEPTED + "it did not prove that it has the controller's secret",
                "Check that --dhchap-ctrl-secret is the controller key that it has for the host " + Text.quote(hostNqn)
                        + "; if so, this is not your target");
        return sendFailure(Reason.FAILED, unproven.failure());
    }

    /** Sends AUTH_Failure2 if it was the host that found the error. */
    private CompletableFuture<Void> onFailure(Throwable failure) {
        if (!(Futures.cause(failure) instanceof ChapException problem)) {
            return failedFuture(failure);
        }
        return sendFailure(problem.reason, new IOException(NOT_ACCEPTED + problem.getMessage()));
    }

    private CompletableFuture<Void> sendFailure(int reason, IOException failure) {
        return Futures.ended(send(new Failure2(transaction, reason))).thenCompose(_ -> failedFuture(failure));
    }

    /** A target reports a wrong host key and a missing controller key with the same reason. */
    private Diagnosis explain(int reason) {
        if (reason != Reason.FAILED) {
            return FailureCause.CONNECT_FAILED.seen(
                    "the target answered '" + Reason.describe(reason) + "'",
                    "see its log, and check its hash and group");
        }
        String andControllerKey =
                secrets.controller() == null ? "" : ", and that the target has a controller key for it too";
        return FailureCause.WRONG_KEY.seen(
                "the target rejects the secret of the host " + Text.quote(hostNqn),
                "check that --dhchap-secret is the key that the target has for this host" + andControllerKey);
    }
}
