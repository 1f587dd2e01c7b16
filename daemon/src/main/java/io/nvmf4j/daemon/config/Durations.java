package io.nvmf4j.daemon.config;

import io.nvmf4j.proto.Text;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads times such as {@code 500us}, {@code 4ms} and {@code 0.5s}. The unit is required, because other programs take a bare
 * acknowledgement timeout for an exponent.
 */
public final class Durations {
    /** It takes both the micro sign and the Greek letter that looks like it. */
    private static final Pattern TIME = Pattern.compile("(\\d{1,9}(?:\\.\\d{1,9})?) ?([mu\\u00b5\\u03bc]?)s");

    private Durations() {}

    public static Duration parse(String text) {
        Matcher time = TIME.matcher(text.toLowerCase(Locale.ROOT));
        if (!time.matches()) {
            throw new IllegalArgumentException(
                    Text.quote(text) + " is not a time: give a number and its unit, such as 500us, 4ms or 0.5s");
        }
        int digits = switch (time.group(2)) {
            case "" -> 9;
            case "m" -> 6;
            default -> 3;
        };
        return Duration.ofNanos(
                new BigDecimal(time.group(1)).movePointRight(digits).longValue());
    }

    /** The form that {@link #parse} reads, in milliseconds. */
    static String show(Duration time) {
        return BigDecimal.valueOf(time.toNanos(), 6).stripTrailingZeros().toPlainString() + "ms";
    }
}
