package io.nvmf4j.proto.chap;

import static java.math.BigInteger.ONE;

import io.nvmf4j.proto.Text;
import java.math.BigInteger;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;

/** The Diffie-Hellman groups of DH-HMAC-CHAP, weakest first: none, and those of RFC 7919, whose generator is 2. */
public enum DhGroup {
    NULL(0, 0, 0, 0),
    FFDHE2048(1, 2048, 560_316, 256),
    FFDHE3072(2, 3072, 2_625_351, 320),
    FFDHE4096(3, 4096, 5_736_041, 352),
    FFDHE6144(4, 6144, 15_705_020, 384),
    FFDHE8192(5, 8192, 10_965_728, 416);

    /** DHgID. */
    public final int id;

    /** The length of a public value and of the shared secret. */
    public final int sizeBytes;

    /** The length of a private exponent. With a safe prime, twice the group's security strength is enough. */
    final int exponentBits;

    private final int offset;

    DhGroup(int id, int bits, int offset, int exponentBits) {
        this.id = id;
        this.sizeBytes = bits / Byte.SIZE;
        this.offset = offset;
        this.exponentBits = exponentBits;
    }

    public static Optional<DhGroup> of(int id) {
        return Arrays.stream(values()).filter(group -> group.id == id).findFirst();
    }

    /** Takes nvmet's names, and {@code none} for its {@code null}. */
    public static DhGroup parse(String name) {
        String plain = name.strip().toLowerCase(Locale.ROOT);
        return Arrays.stream(values())
                .filter(group -> group.toString().equals(plain.equals("none") ? "null" : plain))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException(
                        Text.quote(name) + " is not a DH-HMAC-CHAP group: use one of " + Arrays.toString(values())));
    }

    /** As RFC 7919 defines it for b bits: 2^b - 2^(b-64) + (floor(2^(b-130) e) + offset) 2^64 - 1. */
    BigInteger prime() {
        int bits = sizeBytes * Byte.SIZE;
        BigInteger middle = Euler.SCALED.shiftRight(Euler.SCALE_BITS - (bits - 130));
        return ONE.shiftLeft(bits)
                .subtract(ONE.shiftLeft(bits - 64))
                .add(middle.add(BigInteger.valueOf(offset)).shiftLeft(64))
                .subtract(ONE);
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }

    /** The number e in fixed point, with 130 bits more than any prime takes, which absorb the rounding of the series. */
    private static final class Euler {
        static final int SCALE_BITS = 8192;
        static final BigInteger SCALED = sum();

        private static BigInteger sum() {
            BigInteger sum = BigInteger.ZERO;
            BigInteger term = ONE.shiftLeft(SCALE_BITS);
            for (int n = 1; term.signum() > 0; n++) {
                sum = sum.add(term);
                term = term.divide(BigInteger.valueOf(n));
            }
            return sum;
        }
    }
}
