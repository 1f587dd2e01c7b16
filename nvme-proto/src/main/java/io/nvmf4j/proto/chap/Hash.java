package io.nvmf4j.proto.chap;

import io.nvmf4j.proto.Text;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.util.Arrays;
import java.util.Locale;
import java.util.Optional;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** The hash functions of DH-HMAC-CHAP, weakest first. The first use loads the JDK's providers, so keep it off reactors. */
public enum Hash {
    SHA256(1, 32),
    SHA384(2, 48),
    SHA512(3, 64);

    /** HashID. */
    public final int id;

    public final int sizeBytes;

    Hash(int id, int sizeBytes) {
        this.id = id;
        this.sizeBytes = sizeBytes;
    }

    public static Optional<Hash> of(int id) {
        return Arrays.stream(values()).filter(hash -> hash.id == id).findFirst();
    }

    /** Takes {@code sha256}, {@code SHA-256} or nvmet's {@code hmac(sha256)}. */
    public static Hash parse(String name) {
        String plain = name.strip()
                .toLowerCase(Locale.ROOT)
                .replaceFirst("^hmac\\((.*)\\)$", "$1")
                .replace("-", "");
        return Arrays.stream(values())
                .filter(hash -> hash.toString().equals(plain))
                .findFirst()
                .orElseThrow(() -> new IllegalArgumentException(
                        Text.quote(name) + " is not a DH-HMAC-CHAP hash: use one of " + Arrays.toString(values())));
    }

    byte[] digest(byte[] data) {
        try {
            return MessageDigest.getInstance("SHA-" + sizeBytes * Byte.SIZE).digest(data);
        } catch (GeneralSecurityException e) {
            throw unavailable(e);
        }
    }

    byte[] hmac(byte[] key, byte[]... parts) {
        try {
            Mac mac = Mac.getInstance("Hmac" + name());
            mac.init(new SecretKeySpec(key, mac.getAlgorithm()));
            for (byte[] part : parts) {
                mac.update(part);
            }
            return mac.doFinal();
        } catch (GeneralSecurityException e) {
            throw unavailable(e);
        }
    }

    private IllegalStateException unavailable(GeneralSecurityException cause) {
        return new IllegalStateException("this JVM cannot compute " + this + ": check its security providers", cause);
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
