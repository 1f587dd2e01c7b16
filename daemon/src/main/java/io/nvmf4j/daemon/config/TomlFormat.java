package io.nvmf4j.daemon.config;

import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import org.antlr.v4.runtime.CharStream;
import org.antlr.v4.runtime.CharStreams;
import org.antlr.v4.runtime.Token;
import org.antlr.v4.runtime.misc.Interval;
import org.tomlj.Toml;
import org.tomlj.TomlArray;
import org.tomlj.TomlParseOptions;
import org.tomlj.TomlParseResult;
import org.tomlj.TomlTable;
import org.tomlj.internal.TomlLexer;

/** Turns TOML into nodes, and back. */
final class TomlFormat {
    // The heap that the parser needs for one token, in bytes, measured and rounded up.
    private static final int HEAP_PER_BLANK = 90;
    private static final int HEAP_PER_TOKEN = 330;
    private static final int HEAP_PER_MISTAKE = 1200;

    private TomlFormat() {}

    /** Empty after a syntax error, because the parts that the parser skipped would cause false errors. */
    static Optional<ConfigNode> parse(String text, Problems problems) {
        if (!FileLimits.fitsHeap(heapToParse(text), problems)) {
            return Optional.empty();
        }
        TomlParseResult result = Toml.parse(
                withPlainApostrophes(text), TomlParseOptions.defaults().withMaxNestingDepth(FileLimits.NESTING));
        result.errors()
                .forEach(error ->
                        problems.syntaxError(error.position().line(), advise(String.valueOf(error.getMessage()))));
        return result.hasErrors() ? Optional.empty() : Optional.of(convert(result, 1));
    }

    /** Estimates the parser's heap by running only the lexer, which keeps no tokens. */
    private static long heapToParse(String text) {
        TomlLexer lexer = lexer(text);
        long bytes = text.length();
        for (int type; (type = lexer.nextToken().getType()) != Token.EOF; ) {
            bytes += switch (type) {
                case TomlLexer.WS, TomlLexer.NewLine, TomlLexer.Comment -> HEAP_PER_BLANK;
                case TomlLexer.Error -> HEAP_PER_MISTAKE;
                default -> HEAP_PER_TOKEN;
            };
        }
        return bytes;
    }

    /** Accepts \' between double quotes, which other languages allow and TOML does not. */
    private static String withPlainApostrophes(String text) {
        if (!text.contains("\\'")) {
            return text;
        }
        TomlLexer lexer = lexer(text);
        CharStream input = lexer.getInputStream();
        StringBuilder plain = new StringBuilder();
        int from = 0;
        for (Token token = lexer.nextToken(); token.getType() != Token.EOF; token = lexer.nextToken()) {
            if (token.getType() == TomlLexer.EscapeSequence && token.getText().equals("\\'")) {
                plain.append(input.getText(Interval.of(from, token.getStartIndex() - 1)));
                from = token.getStopIndex();
            }
        }
        return plain.append(input.getText(Interval.of(from, input.size() - 1))).toString();
    }

    private static TomlLexer lexer(String text) {
        TomlLexer lexer = new TomlLexer(CharStreams.fromString(text));
        lexer.removeErrorListeners();
        return lexer;
    }

    private static String advise(String message) {
        if (message.startsWith("Nesting is too deep")) {
            return FileLimits.TOO_DEEP;
        }
        if (message.contains("u00a0")) {
            return message + ": that is a no-break space, so type a plain one";
        }
        if (message.contains("previously defined")) {
            return message + ": set a key once, and start each of several tables with [[double brackets]]";
        }
        return message.contains("a value") || message.contains("expected a newline or end-of-input")
                ? message + ": put text, sizes and addresses in straight quotes, as in size = \"10G\""
                : message;
    }

    private static ConfigNode convert(Object value, int line) {
        return switch (value) {
            case TomlTable table -> group(table, line);
            case TomlArray array -> array(array, line);
            case Long _, Boolean _ -> new ConfigNode.Value(line, value);
            default -> new ConfigNode.Value(line, value.toString());
        };
    }

    private static ConfigNode group(TomlTable table, int line) {
        ConfigNode.Group group = new ConfigNode.Group(line);
        List<String> keys = table.keySet().stream()
                .sorted(Comparator.comparingInt(key -> lineOf(table, key)))
                .toList();
        for (String key : keys) {
            group.members().put(key, convert(Objects.requireNonNull(table.get(List.of(key))), lineOf(table, key)));
        }
        return group;
    }

    private static ConfigNode array(TomlArray array, int line) {
        ConfigNode.Array list = new ConfigNode.Array(line);
        for (int i = 0; i < array.size(); i++) {
            list.elements().add(convert(array.get(i), array.inputPositionOf(i).line()));
        }
        return list;
    }

    private static int lineOf(TomlTable table, String key) {
        return Objects.requireNonNull(table.inputPositionOf(List.of(key))).line();
    }

    /** Writes keys in their order, which tomlj's writer does not. No key here needs quotes. */
    static String write(ConfigNode.Group root) {
        StringBuilder out = new StringBuilder();
        write(out, root, "");
        return out.toString().stripLeading();
    }

    private static void write(StringBuilder out, ConfigNode.Group group, String prefix) {
        group.members().forEach((key, node) -> {
            if (!isSection(node, prefix)) {
                out.append(key).append(" = ").append(inline(node)).append('\n');
            }
        });
        group.members().forEach((key, node) -> {
            if (isSection(node, prefix)) {
                boolean several = node instanceof ConfigNode.Array;
                for (ConfigNode table : node instanceof ConfigNode.Array array ? array.elements() : List.of(node)) {
                    out.append(several ? "\n[[" : "\n[")
                            .append(prefix)
                            .append(key)
                            .append(several ? "]]\n" : "]\n");
                    write(out, (ConfigNode.Group) table, prefix + key + ".");
                }
            }
        });
    }

    private static boolean isSection(ConfigNode node, String prefix) {
        return node instanceof ConfigNode.Array array
                ? array.elements().stream().anyMatch(ConfigNode.Group.class::isInstance)
                : node instanceof ConfigNode.Group && prefix.isEmpty();
    }

    private static String inline(ConfigNode node) {
        return switch (node) {
            case ConfigNode.Value(int _, String text) -> "\"" + Toml.tomlEscape(text) + "\"";
            case ConfigNode.Value other -> other.value().toString();
            case ConfigNode.Array array ->
                array.elements().stream().map(TomlFormat::inline).collect(Collectors.joining(", ", "[", "]"));
            case ConfigNode.Group group ->
                group.members().entrySet().stream()
                        .map(member -> member.getKey() + " = " + inline(member.getValue()))
                        .collect(Collectors.joining(", ", "{ ", " }"));
        };
    }
}
