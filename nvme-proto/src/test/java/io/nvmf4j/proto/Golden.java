package io.nvmf4j.proto;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.util.HexFormat;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads the bytes captured from Linux: hex text with {@code #} comments, where {@code 00*512} is a run. */
public final class Golden {
    private static final Pattern BYTE = Pattern.compile("(\\p{XDigit}{2})(?:\\*(\\d+))?");

    private Golden() {}

    public static byte[] bytes(String name) {
        try (InputStream in = Golden.class.getResourceAsStream("/golden/" + name + ".hex")) {
            Matcher matcher = BYTE.matcher(new String(in.readAllBytes(), UTF_8).replaceAll("#.*", ""));
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            while (matcher.find()) {
                int count = matcher.group(2) == null ? 1 : Integer.parseInt(matcher.group(2));
                out.writeBytes(HexFormat.of().parseHex(matcher.group(1).repeat(count)));
            }
            return out.toByteArray();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static MemorySegment segment(String name) {
        return MemorySegment.ofArray(bytes(name));
    }
}
