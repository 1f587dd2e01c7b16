package io.nvmf4j.proto.chap;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.random.RandomGenerator;

/** The values that both ends of one transaction share, from which it computes their responses. Immutable. */
public final class Transcript {
    private final Hash hash;
    private final int transaction;
    private final byte[] sharedSecret;
    private final String hostNqn;
    private final String subsystemNqn;

    /** The shared secret is empty without a Diffie-Hellman group. */
    public Transcript(Hash hash, int transaction, byte[] sharedSecret, String hostNqn, String subsystemNqn) {
        this.hash = hash;
        this.transaction = transaction;
        this.sharedSecret = sharedSecret;
        this.hostNqn = hostNqn;
        this.subsystemNqn = subsystemNqn;
    }

    public static byte[] newChallenge(Hash hash, RandomGenerator random) {
        byte[] challenge = new byte[hash.sizeBytes];
        random.nextBytes(challenge);
        return challenge;
    }

    /** Never 0, which says that there is no challenge. */
    public static int newSequence(RandomGenerator random) {
        return (int) random.nextLong(1, 1L << Integer.SIZE);
    }

    /** R1. */
    public byte[] hostResponse(Secret secret, byte[] challenge, int sequence) {
        return response(secret, challenge, sequence, "HostHost", hostNqn, subsystemNqn);
    }

    /** R2. */
    public byte[] controllerResponse(Secret secret, byte[] challenge, int sequence) {
        return response(secret, challenge, sequence, "Controller", subsystemNqn, hostNqn);
    }

    private byte[] response(Secret secret, byte[] challenge, int sequence, String role, String prover, String peer) {
        byte[] augmented = sharedSecret.length == 0 ? challenge : hash.hmac(hash.digest(sharedSecret), challenge);
        byte[] numbers = ByteBuffer.allocate(7) // The last is SC_C: no secure channel follows.
                .order(ByteOrder.LITTLE_ENDIAN)
                .putInt(sequence)
                .putShort((short) transaction)
                .array();
        return hash.hmac(secret.keyOf(prover), augmented, numbers, (role + prover + '\0' + peer).getBytes(UTF_8));
    }
}
