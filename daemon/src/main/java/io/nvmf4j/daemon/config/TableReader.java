package io.nvmf4j.daemon.config;

import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.math.BigDecimal;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Reads the settings of one TOML table. A mistake is recorded as a problem on its line and gives an empty result, so
 * one pass finds all mistakes. Keys may have any letter case, and hyphens for underscores. Numbers and booleans may be
 * strings.
 */
final class TableReader {
    /** Turns a setting's text into a value, or throws with the cause and the remedy. */
    interface Parser<T> {
        T parse(String text) throws IOException;
    }

    private final String what;
    private final int line;
    private final Problems problems;
    private final Map<String, ConfigNode> members = new LinkedHashMap<>();
    private final Set<String> known = new LinkedHashSet<>();

    TableReader(ConfigNode node, String what, Problems problems) {
        this.what = what;
        this.line = node.line();
        this.problems = problems;
        if (!(node instanceof ConfigNode.Group group)) {
            problems.error(line, what + " must be a table of settings");
            return;
        }
        group.members().forEach((key, value) -> {
            // A key may be a misplaced secret. Hide it before normalizing, which would make it unrecognizable.
            String name = Text.excerpt(key.strip()).toLowerCase(Locale.ROOT).replace('-', '_');
            ConfigNode other = members.putIfAbsent(name, value);
            if (other != null) {
                problems.error(value.line(), Text.quote(key) + " is also set on line " + other.line() + ": keep one");
            }
        });
    }

    int line() {
        return line;
    }

    int line(String key) {
        ConfigNode node = members.get(key);
        return node == null ? line : node.line();
    }

    boolean has(String key) {
        known.add(key);
        return members.containsKey(key);
    }

    Set<String> keys() {
        return members.keySet();
    }

    void error(String key, String message) {
        problems.error(line(key), message);
    }

    void warn(String key, String message) {
        problems.warn(line(key), message);
    }

    /** Notes an error on the setting's line if the file has named this thing before. */
    void requireUnique(String key, String thing) {
        String other = problems.firstSeen.putIfAbsent(thing, "line " + line(key));
        if (other != null) {
            error(key, thing + " is also on " + other + ": change or remove one");
        }
    }

    /** Notes an error on the setting's line if another owner has this thing too. */
    void requireUnique(String key, String thing, String owner) {
        String other = problems.firstSeen.putIfAbsent(thing, owner + " (line " + line(key) + ")");
        if (other != null) {
            error(key, other + " and " + owner + " have the same " + thing + ": give each its own");
        }
    }

    /** Notes an error if the setting is missing. */
    TableReader require(String key, String example) {
        if (!has(key)) {
            problems.error(line, what + " needs " + key + ", such as " + example);
        }
        return this;
    }

    <T> Optional<T> get(String key, Parser<T> parser) {
        return node(key).flatMap(node -> parse(key, node, parser));
    }

    Optional<String> text(String key) {
        return get(key, text -> text);
    }

    Optional<Integer> number(String key, int min, int max) {
        return get(key, text -> (int) wholeNumber(text, min, max));
    }

    Optional<Long> size(String key) {
        return get(key, Sizes::parse);
    }

    Optional<Boolean> flag(String key) {
        return get(key, text -> switch (text.toLowerCase(Locale.ROOT)) {
            case "true", "1", "1.0", "yes", "y", "on" -> true;
            case "false", "0", "0.0", "no", "n", "off" -> false;
            default -> throw new IllegalArgumentException(Text.quote(text) + " must be true or false");
        });
    }

    /** The distinct elements that can be read, each with its line. */
    <T> Map<T, Integer> list(String key, Parser<T> parser) {
        Map<T, Integer> values = new LinkedHashMap<>();
        for (ConfigNode element : elements(key)) {
            parse(key, element, parser).ifPresent(value -> values.putIfAbsent(value, element.line()));
        }
        return values;
    }

    /** A missing table reads as an empty one. */
    TableReader table(String key) {
        return new TableReader(node(key).orElse(new ConfigNode.Group(line)), key, problems);
    }

    /** Creates each reader only when it is needed, because there may be very many tables. */
    Stream<TableReader> tables(String key, String whatEach) {
        return tables(key, whatEach, problems);
    }

    /** Like the above, but records their mistakes in {@code noted}. */
    Stream<TableReader> tables(String key, String whatEach, Problems noted) {
        return elements(key).stream().map(element -> new TableReader(element, whatEach, noted));
    }

    /** The keys that no caller has read, each with a message that suggests a known key. */
    Map<String, String> unknown() {
        Map<String, String> messages = new LinkedHashMap<>();
        for (String key : members.keySet()) {
            if (!known.contains(key)) {
                messages.put(key, what + " has no setting " + Text.quote(key) + ": " + Problems.suggest(key, known));
            }
        }
        return messages;
    }

    void refuseUnknown() {
        unknown().forEach(this::error);
    }

    /** Returns the value, unless the validator throws. */
    static <T> T validated(T value, Consumer<T> validator) {
        validator.accept(value);
        return value;
    }

    static long wholeNumber(String text, long min, long max) {
        try {
            long value = text.matches("(?i)0x\\p{XDigit}{1,15}")
                    ? Long.parseLong(text.substring(2), 16)
                    : new BigDecimal(text).longValueExact();
            if (value >= min && value <= max) {
                return value;
            }
        } catch (NumberFormatException | ArithmeticException e) {
            throw new IllegalArgumentException(
                    Text.quote(text) + " is not a whole number from " + min + " to " + max, e);
        }
        throw new IllegalArgumentException("it must be from " + min + " to " + max + ", not " + text);
    }

    private Optional<ConfigNode> node(String key) {
        known.add(key);
        return Optional.ofNullable(members.get(key));
    }

    /** A lone value stands for a list of one. */
    private List<ConfigNode> elements(String key) {
        return node(key)
                .map(node -> node instanceof ConfigNode.Array array ? array.elements() : List.of(node))
                .orElse(List.of());
    }

    private <T> Optional<T> parse(String key, ConfigNode node, Parser<T> parser) {
        if (!(node instanceof ConfigNode.Value value)) {
            problems.error(node.line(), key + " takes a plain value here, not a list or a table");
            return Optional.empty();
        }
        String text = value.value().toString().strip();
        if (text.length() > FileLimits.VALUE_CHARACTERS) {
            problems.error(
                    node.line(),
                    key + ": '" + firstLine(text) + "' is over the limit of " + FileLimits.VALUE_CHARACTERS
                            + " characters: look for a quote that is not closed");
            return Optional.empty();
        }
        try {
            return Optional.of(parser.parse(text));
        } catch (IllegalArgumentException | IOException e) {
            // Shorten the value within the message. The JDK's messages hold it in full, and ours hold an excerpt.
            String shown = firstLine(text);
            problems.error(
                    node.line(),
                    key + ": "
                            + String.valueOf(e.getMessage())
                                    .replace(text, shown)
                                    .replace(Text.excerpt(text), shown));
            return Optional.empty();
        }
    }

    private static String firstLine(String text) {
        int end = text.indexOf('\n');
        return Text.excerpt(end < 0 ? text : text.substring(0, end) + "...");
    }
}
