package io.nvmf4j.proto;

import java.time.Duration;
import java.util.Locale;
import java.util.regex.Pattern;

/** Formats values for messages, and makes a peer's or user's text safe to print. */
public final class Text {
    private static final Pattern KEY = Pattern.compile("(?i)(DHHC-\\d:)(\\w*:)?[a-z0-9+/=]{8,}:?");

    /** Text up to this length is shown whole, which is enough for any NQN. */
    private static final int LONGEST_WHOLE = 230;

    private static final int EXCERPT = 60;

    private Text() {}

    /**
     * Escapes what could end a log line or steer a terminal, so that a peer's text stays text. It also hides a DH-HMAC-CHAP
     * key, which gets into a message when it is given in the wrong place.
     */
    public static String printable(String text) {
        StringBuilder out = new StringBuilder(text.length());
        text.codePoints().forEach(c -> {
            switch (Character.getType(c)) {
                case Character.CONTROL, Character.FORMAT, Character.LINE_SEPARATOR, Character.PARAGRAPH_SEPARATOR ->
                    out.append(String.format(Locale.ROOT, "\\u%04x", c));
                default -> out.appendCodePoint(c);
            }
        });
        return KEY.matcher(out).replaceAll("$1(hidden)");
    }

    /** As {@link #printable}, but text that is longer than any NQN is cut short. */
    public static String excerpt(String text) {
        String shown = printable(text.substring(0, Math.min(text.length(), LONGEST_WHOLE)));
        if (text.length() <= LONGEST_WHOLE && shown.length() <= LONGEST_WHOLE) {
            return shown;
        }
        int end = shown.offsetByCodePoints(0, Math.min(EXCERPT, shown.codePointCount(0, shown.length())));
        return shown.substring(0, end) + "... (" + text.length() + " characters)";
    }

    /** An {@link #excerpt} in quotes. */
    public static String quote(String text) {
        return "'" + excerpt(text) + "'";
    }

    /** A duration for a message: {@code 5 s} if it is whole seconds, and otherwise {@code 250 ms}. */
    public static String duration(Duration duration) {
        long millis = duration.toMillis();
        return millis % 1000 == 0 ? millis / 1000 + " s" : millis + " ms";
    }

    /** A size such as {@code 512 B}, {@code 4 KiB} or {@code 1.5 GiB}. */
    public static String bytes(long count) {
        if (count < 1024) {
            return count + " B";
        }
        int power = (63 - Long.numberOfLeadingZeros(count)) / 10;
        long unit = 1L << 10 * power;
        String number = count % unit == 0
                ? Long.toString(count / unit)
                : String.format(Locale.ROOT, "%.1f", (double) count / unit);
        return number + " " + "KMGTPE".charAt(power - 1) + "iB";
    }
}
