package io.nvmf4j.target.internal.spec;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.UUID;

/** Derives identifiers from names. Hosts recognise their disks by them, so the derivation must never change. */
public final class DerivedIds {
    private DerivedIds() {}

    /** A version 8 UUID from the SHA-256 of the parts, joined by NULs. */
    public static UUID of(String... parts) {
        ByteBuffer hash = ByteBuffer.wrap(sha256(parts));
        return new UUID(hash.getLong() & ~0xF000L | 0x8000L, hash.getLong() >>> 2 | Long.MIN_VALUE);
    }

    public static String serial(String nqn) {
        return HexFormat.of().formatHex(sha256("serial", nqn), 0, 10);
    }

    private static byte[] sha256(String... parts) {
        try {
            return MessageDigest.getInstance("SHA-256")
                    .digest(String.join("\0", parts).getBytes(UTF_8));
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException("every JVM has SHA-256", e);
        }
    }
}
