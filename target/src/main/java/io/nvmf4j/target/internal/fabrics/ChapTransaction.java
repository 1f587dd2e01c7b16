package io.nvmf4j.target.internal.fabrics;

import io.nvmf4j.proto.chap.ChapException;
import io.nvmf4j.proto.chap.DhGroup;
import io.nvmf4j.proto.chap.Hash;
import io.nvmf4j.proto.chap.KeyExchange;
import io.nvmf4j.proto.chap.Message;
import io.nvmf4j.proto.chap.Message.Challenge;
import io.nvmf4j.proto.chap.Message.Negotiate;
import io.nvmf4j.proto.chap.Message.Success1;
import io.nvmf4j.proto.chap.Reason;
import io.nvmf4j.proto.chap.Secret;
import io.nvmf4j.proto.chap.Transcript;
import io.nvmf4j.target.internal.spec.Credentials;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.random.RandomGenerator;

/** The controller's cryptography for one DH-HMAC-CHAP transaction. Immutable. It is too slow for a reactor. */
final class ChapTransaction {
    final Credentials credentials;
    final Challenge challenge;

    private final Hash hash;
    private final KeyExchange exchange;

    ChapTransaction(Credentials credentials, Negotiate offer, RandomGenerator random) throws ChapException {
        if (offer.secureChannel() != 0) {
            throw new ChapException(
                    Reason.CONCATENATION_MISMATCH, "it wants TLS to follow, which this target lacks: turn that off");
        } else if (offer.hashIds().isEmpty() && offer.groupIds().isEmpty()) {
            throw new ChapException(Reason.PROTOCOL_UNUSABLE, "it does not offer DH-HMAC-CHAP");
        }
        this.credentials = credentials;
        this.hash = Arrays.stream(Hash.values())
                .filter(each ->
                        each.id >= credentials.hash().id && offer.hashIds().contains(each.id))
                .findFirst()
                .orElseThrow(() -> unoffered(Reason.HASH_UNUSABLE, "hash " + credentials.hash()));
        DhGroup group = Arrays.stream(DhGroup.values())
                .filter(each ->
                        each.id >= credentials.group().id && offer.groupIds().contains(each.id))
                .findFirst()
                .orElseThrow(() -> unoffered(Reason.GROUP_UNUSABLE, "group " + credentials.group()));
        this.exchange = new KeyExchange(group, random);
        this.challenge = new Challenge(
                offer.transaction(),
                hash.id,
                group.id,
                Transcript.newSequence(random),
                Transcript.newChallenge(hash, random),
                exchange.publicValue());
    }

    /** Checks the host's response, and only then answers its challenge. */
    Success1 verify(Message.Reply reply, String hostNqn, String subsystemNqn) throws ChapException {
        if (reply.response().length != hash.sizeBytes) {
            throw new ChapException(Reason.INCORRECT_PAYLOAD, "its response does not have the length of " + hash);
        }
        Transcript transcript = new Transcript(
                hash, challenge.transaction(), exchange.sharedSecret(reply.publicValue()), hostNqn, subsystemNqn);
        byte[] expected = transcript.hostResponse(credentials.hostKey(), challenge.challenge(), challenge.sequence());
        if (!MessageDigest.isEqual(expected, reply.response())) {
            throw new ChapException(
                    Reason.FAILED, "its key is wrong: its --dhchap-secret must be the key that the target has for it");
        }
        if (reply.challenge().length == 0) {
            return new Success1(challenge.transaction(), hash.sizeBytes, new byte[0]);
        }
        Secret controllerKey = credentials.controllerKey();
        if (controllerKey == null) {
            // Fail instead of sending a Success1 without a response, which Linux would accept as a proof.
            throw new ChapException(
                    Reason.FAILED,
                    "it wants the target to authenticate too: give the target a controller key for it, or drop its"
                            + " --dhchap-ctrl-secret");
        }
        return new Success1(
                challenge.transaction(),
                hash.sizeBytes,
                transcript.controllerResponse(controllerKey, reply.challenge(), reply.sequence()));
    }

    private static ChapException unoffered(int reason, String what) {
        return new ChapException(
                reason, "it offers neither the " + what + " nor a stronger one: configure one that it has");
    }
}
