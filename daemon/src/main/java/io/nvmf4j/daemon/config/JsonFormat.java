package io.nvmf4j.daemon.config;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonLocation;
import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import java.io.IOException;
import java.util.Optional;

/** Parses JSON into nodes. It accepts comments and trailing commas, since people edit these files. */
final class JsonFormat {
    // The heap that one token needs as a node and in its translation, in bytes, measured and rounded up.
    private static final int HEAP_PER_TOKEN = 100;
    private static final int HEAP_PER_OBJECT = 400;

    private JsonFormat() {}

    static Optional<ConfigNode> parse(String text, Problems problems) throws IOException {
        JsonFactory factory = JsonFactory.builder()
                .enable(StreamReadFeature.STRICT_DUPLICATE_DETECTION)
                .enable(JsonReadFeature.ALLOW_TRAILING_COMMA)
                .enable(JsonReadFeature.ALLOW_JAVA_COMMENTS)
                .enable(JsonReadFeature.ALLOW_YAML_COMMENTS)
                .build();
        try (JsonParser parser = factory.createParser(text)) {
            if (!isWithinLimits(factory, text, problems)) {
                return Optional.empty();
            }
            parser.nextToken();
            ConfigNode root = read(parser, line(parser));
            if (parser.nextToken() != null) {
                throw new JsonParseException(parser, "more follows the closing brace");
            }
            return Optional.of(root);
        } catch (JsonProcessingException e) {
            JsonLocation at = e.getLocation();
            String cause = e.getOriginalMessage()
                    .replaceAll("\\[Source: [^;]*; ([^]]*)]", "$1")
                    .replaceFirst(": enable `.*", "")
                    .replaceFirst(", from `StreamRead[^`]*`", "");
            problems.syntaxError(
                    at == null ? 0 : at.getLineNr(), cause + ": mend the JSON, or save it again with nvmetcli");
            return Optional.empty();
        }
    }

    private static boolean isWithinLimits(JsonFactory factory, String text, Problems problems) throws IOException {
        try (JsonParser parser = factory.createParser(text)) {
            parser.disable(JsonParser.Feature.STRICT_DUPLICATE_DETECTION);
            long bytes = text.length();
            while (parser.nextToken() != null) {
                if (parser.getParsingContext().getNestingDepth() > FileLimits.NESTING) {
                    problems.error(line(parser), FileLimits.TOO_DEEP);
                    return false;
                }
                bytes += parser.hasToken(JsonToken.START_OBJECT) ? HEAP_PER_OBJECT : HEAP_PER_TOKEN;
                if (parser.getParsingContext().inRoot()) {
                    break;
                }
            }
            return FileLimits.fitsHeap(bytes, problems);
        }
    }

    private static ConfigNode read(JsonParser parser, int line) throws IOException {
        if (parser.hasToken(JsonToken.START_OBJECT)) {
            ConfigNode.Group group = new ConfigNode.Group(line);
            for (String key; (key = parser.nextFieldName()) != null; ) {
                int keyLine = line(parser);
                if (parser.nextToken() != JsonToken.VALUE_NULL) {
                    group.members().put(key, read(parser, keyLine));
                }
            }
            return group;
        }
        if (parser.hasToken(JsonToken.START_ARRAY)) {
            ConfigNode.Array array = new ConfigNode.Array(line);
            while (parser.nextToken() != JsonToken.END_ARRAY) {
                array.elements().add(read(parser, line(parser)));
            }
            return array;
        }
        return new ConfigNode.Value(line, String.valueOf(parser.getText()));
    }

    private static int line(JsonParser parser) {
        return parser.currentTokenLocation().getLineNr();
    }
}
