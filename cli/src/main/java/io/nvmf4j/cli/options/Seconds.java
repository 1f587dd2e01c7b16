package io.nvmf4j.cli.options;

import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import java.math.BigDecimal;
import java.time.Duration;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads a number of seconds, such as {@code 10}, {@code 0.5} or {@code 30s}. */
public class Seconds implements ITypeConverter<Duration> {
    @Override
    public Duration convert(String text) {
        if (!text.matches("\\d{1,9}(\\.\\d{1,9})?s?")) {
            throw new TypeConversionException(Text.quote(text) + " is not a number of seconds, such as 10 or 0.5");
        }
        return Duration.ofNanos(
                new BigDecimal(text.replace("s", "")).movePointRight(9).longValueExact());
    }

    /** Also accepts nvme-cli's -1, and "off", which is how Linux shows that value. */
    static final class OrForever extends Seconds {
        @Override
        public Duration convert(String text) {
            return text.equals("-1") || text.equals("off") ? Options.FOREVER : super.convert(text);
        }
    }
}
