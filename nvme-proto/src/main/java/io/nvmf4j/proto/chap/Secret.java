package io.nvmf4j.proto.chap;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.SecureRandom;
import java.util.Arrays;
import java.util.Base64;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/** A key in nvme-cli's format, {@code DHHC-1:hh:base64:}. Immutable. Neither its string form nor an error shows the key. */
public final class Secret {
    private static final Pattern FORMAT = Pattern.compile("DHHC-1:(\\d\\d):([^:]*):?");
    private static final int MAX_FILE_BYTES = 4096;

    private final byte[] bytes;
    private final @Nullable Hash transformation;

    private Secret(byte[] bytes, @Nullable Hash transformation) {
        this.bytes = bytes;
        this.transformation = transformation;
    }

    /**
     * Ignores white space around the key, and a byte order mark.
     *
     * @param what names the key in the {@link IllegalArgumentException} for one that is malformed
     */
    public static Secret parse(String what, String text) {
        Matcher parts = FORMAT.matcher(text.replace("\uFEFF", "").strip());
        if (!parts.matches()) {
            throw malformed(what, text.isBlank() ? "is empty" : "is not one key of the form DHHC-1:00:BASE64:");
        }
        int id = Integer.parseInt(parts.group(1));
        Hash transformation = Hash.of(id).orElse(null);
        if (id != 0 && transformation == null) {
            throw malformed(what, "names a transformation other than 00, 01, 02 and 03");
        }
        byte[] decoded;
        try {
            decoded = Base64.getDecoder().decode(parts.group(2));
        } catch (IllegalArgumentException _) { // Its message would show a character of the key.
            throw malformed(what, "is not valid Base64");
        }
        int length = decoded.length - Integer.BYTES;
        if (length != 32 && length != 48 && length != 64) {
            throw malformed(what, "does not hold 32, 48 or 64 bytes and their checksum");
        }
        if (ByteBuffer.wrap(decoded).order(ByteOrder.LITTLE_ENDIAN).getInt(length) != checksum(decoded, length)) {
            throw malformed(what, "fails its checksum");
        }
        return new Secret(Arrays.copyOf(decoded, length), transformation);
    }

    /** Returns the text of a file that holds one well-formed key. It may block. */
    public static String read(String what, Path file) throws IOException {
        String where = what + " in " + Text.quote(file.toString());
        byte[] content;
        try (InputStream in = Files.newInputStream(file)) {
            content = in.readNBytes(MAX_FILE_BYTES + 1);
        } catch (IOException e) {
            // Without the cause, which would show a key that was given in place of the file's name.
            throw new IOException("cannot read " + where + ": "
                    + switch (e) {
                        case NoSuchFileException _ -> "there is no such file; check its name";
                        case AccessDeniedException _ -> "permission denied; let this user read it";
                        default -> Text.printable(String.valueOf(e.getMessage()));
                    });
        }
        if (content.length > MAX_FILE_BYTES) {
            throw new IOException(
                    "cannot read " + where + ": the file is over 4 KiB; name one that holds only the key");
        }
        String text = new String(content, UTF_8);
        parse(where, text);
        return text;
    }

    /** Returns the text of a new random key. */
    public static String generate() {
        byte[] key = new byte[32];
        new SecureRandom().nextBytes(key);
        ByteBuffer encoded = ByteBuffer.allocate(key.length + Integer.BYTES).order(ByteOrder.LITTLE_ENDIAN);
        encoded.put(key).putInt(checksum(key, key.length));
        return "DHHC-1:00:" + Base64.getEncoder().encodeToString(encoded.array()) + ":";
    }

    private static int checksum(byte[] key, int length) {
        CRC32 crc = new CRC32();
        crc.update(key, 0, length);
        return (int) crc.getValue();
    }

    /** The hash that binds the key to its owner's NQN, if it has one. */
    public Optional<Hash> transformation() {
        return Optional.ofNullable(transformation);
    }

    /** The HMAC key for responses: the secret, transformed with the NQN if it asks for that. */
    byte[] keyOf(String ownerNqn) {
        return transformation == null
                ? bytes
                : transformation.hmac(bytes, (ownerNqn + "NVMe-over-Fabrics").getBytes(UTF_8));
    }

    private static IllegalArgumentException malformed(String what, String problem) {
        return new IllegalArgumentException(
                what + " " + problem + ": copy it again in full, or make one with 'nvme gen-dhchap-key'");
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Secret secret
                && transformation == secret.transformation
                && MessageDigest.isEqual(bytes, secret.bytes);
    }

    /** Leaves the key out, because hash codes get printed. */
    @Override
    public int hashCode() {
        return Objects.hash(transformation, bytes.length);
    }

    @Override
    public String toString() {
        return "(hidden)";
    }
}
