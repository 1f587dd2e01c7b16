package io.nvmf4j.proto.chap;

import java.math.BigInteger;
import java.util.random.RandomGenerator;

/**
 * One end's half of a Diffie-Hellman exchange, for a single transaction. Each method is a modular exponentiation, so
 * keep them off reactors. With {@link DhGroup#NULL} all values are empty.
 */
public final class KeyExchange {
    private final DhGroup group;
    private final BigInteger exponent;

    public KeyExchange(DhGroup group, RandomGenerator random) {
        byte[] bytes = new byte[group.exponentBits / Byte.SIZE];
        random.nextBytes(bytes);
        this.group = group;
        this.exponent = new BigInteger(1, bytes).setBit(group.exponentBits);
    }

    public byte[] publicValue() {
        return group == DhGroup.NULL ? new byte[0] : raise(BigInteger.TWO, group.prime());
    }

    public byte[] sharedSecret(byte[] peerValue) throws ChapException {
        if (peerValue.length != group.sizeBytes) {
            throw new ChapException(
                    Reason.INCORRECT_PAYLOAD,
                    "its Diffie-Hellman value has " + peerValue.length + " bytes, and the group " + group + " needs "
                            + group.sizeBytes);
        }
        if (group == DhGroup.NULL) {
            return new byte[0];
        }
        BigInteger prime = group.prime();
        BigInteger value = new BigInteger(1, peerValue);
        // Modulo a safe prime, only these would make the secret predictable.
        if (value.compareTo(BigInteger.ONE) <= 0 || value.compareTo(prime.subtract(BigInteger.ONE)) >= 0) {
            throw new ChapException(Reason.INCORRECT_PAYLOAD, "its Diffie-Hellman value is not in the group " + group);
        }
        return raise(value, prime);
    }

    /** Big-endian, with the leading zeroes that make it as long as the prime. */
    private byte[] raise(BigInteger base, BigInteger prime) {
        byte[] shortest = base.modPow(exponent, prime).toByteArray();
        byte[] padded = new byte[group.sizeBytes];
        int length = Math.min(shortest.length, padded.length);
        System.arraycopy(shortest, shortest.length - length, padded, padded.length - length, length);
        return padded;
    }
}
