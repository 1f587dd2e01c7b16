package io.nvmf4j.daemon.config;

import io.nvmf4j.proto.Text;
import java.math.BigDecimal;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads sizes such as {@code 4k}, {@code 4KiB}, {@code 1.5G} and {@code 4096}. Every unit is binary. */
public final class Sizes {
    private static final Pattern SIZE =
            Pattern.compile("(\\d+(?:\\.\\d+)?) ?(?:([kmgtpe])(?:i?b)?|b)?", Pattern.CASE_INSENSITIVE);

    private Sizes() {}

    public static long parse(String text) {
        Matcher size = SIZE.matcher(text);
        if (!size.matches()) {
            throw new IllegalArgumentException(
                    Text.quote(text) + " is not a size: give bytes, or a number and a unit such as 4k, 64MiB or 1.5G");
        }
        int power = size.group(2) == null ? 0 : "kmgtpe".indexOf(size.group(2).toLowerCase(Locale.ROOT)) + 1;
        try {
            return new BigDecimal(size.group(1))
                    .multiply(BigDecimal.valueOf(1L << 10 * power))
                    .longValueExact();
        } catch (ArithmeticException e) {
            throw new IllegalArgumentException(Text.quote(text) + " is not a whole number of bytes below 8 EiB", e);
        }
    }
}
