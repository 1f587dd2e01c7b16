package io.nvmf4j.target.internal.state;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.nvmf4j.proto.nvm.ReservationState;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.CRC32;

/** One namespace's persistent reservations, as text. A crash leaves the old state or the new. Both methods block. */
public record ReservationFile(Path path) {
    private static final String FORMAT = "nvmf4j reservations ";
    private static final int VERSION = 1;
    private static final Pattern FIRST_LINE = Pattern.compile(FORMAT + "(\\d{1,9})\n");
    private static final Pattern HEADER = Pattern.compile("generation (\\d{1,10})\ntype (\\d)\n");
    private static final Pattern REGISTRANT = Pattern.compile("registrant ([-0-9a-f]{36}) ([0-9a-f]{16})( holder)?\n");

    /** Throws if the file cannot be read, because starting without it would let a fenced host write again. */
    public ReservationState load() throws IOException {
        String text = StateFiles.read(path).orElse(null);
        if (text == null) {
            return ReservationState.EMPTY;
        }
        Matcher first = FIRST_LINE.matcher(text);
        if (first.lookingAt() && Integer.parseInt(first.group(1)) > VERSION) {
            throw unusable("have format " + first.group(1) + ", from a newer nvmf4j: run that release");
        }
        try {
            ReservationState state = parse(text);
            if (format(state).equals(text)) {
                return state;
            }
        } catch (IllegalArgumentException e) {
            throw unusable("are damaged (" + e.getMessage() + "): restore the file");
        }
        throw unusable("are damaged: restore the file");
    }

    /** A state that is not persistent removes the file. */
    public void store(ReservationState state) throws IOException {
        if (state.persistent()) {
            StateFiles.replace(path, format(state));
        } else if (Files.deleteIfExists(path)) {
            StateFiles.sync(path.toAbsolutePath().resolveSibling("."));
        }
    }

    private IOException unusable(String problem) {
        return new IOException("the reservations in " + path + " " + problem
                + ", or delete the file to drop them, which lets fenced hosts write again");
    }

    /** Skips what it does not recognise. The caller detects damage by formatting the result again. */
    private static ReservationState parse(String text) {
        Matcher header = HEADER.matcher(text);
        if (!header.find()) {
            throw new IllegalArgumentException("the generation or the type is missing");
        }
        Map<UUID, Long> keys = new LinkedHashMap<>();
        UUID holder = null;
        for (Matcher line = REGISTRANT.matcher(text); line.find(); ) {
            UUID host = UUID.fromString(line.group(1));
            keys.put(host, HexFormat.fromHexDigitsToLong(line.group(2)));
            holder = line.group(3) != null ? host : holder;
        }
        return new ReservationState(
                Integer.parseUnsignedInt(header.group(1)), Integer.parseInt(header.group(2)), holder, keys, true);
    }

    private static String format(ReservationState state) {
        StringBuilder text = new StringBuilder(FORMAT + VERSION + "\ngeneration "
                + Integer.toUnsignedString(state.generation()) + "\ntype " + state.type() + "\n");
        state.keys()
                .forEach((host, key) -> text.append("registrant " + host + " "
                        + HexFormat.of().toHexDigits(key) + (host.equals(state.holder()) ? " holder\n" : "\n")));
        CRC32 checksum = new CRC32();
        checksum.update(text.toString().getBytes(ISO_8859_1));
        return text + "crc32 " + HexFormat.of().toHexDigits((int) checksum.getValue()) + "\n";
    }
}
