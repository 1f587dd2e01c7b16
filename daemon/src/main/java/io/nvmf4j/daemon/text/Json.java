package io.nvmf4j.daemon.text;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.StreamWriteFeature;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.reflect.Method;
import java.lang.reflect.RecordComponent;
import java.math.BigDecimal;
import java.nio.file.Path;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Writes records as JSON. The components become members, in their order and in snake case. An empty optional becomes
 * null, and an enum its name in lower case. Programs read this output, so renaming a component changes api/json.txt.
 */
public final class Json {
    /** A record that a command prints for {@code --json}. */
    public interface Document {}

    /** The members of this record or map go straight into the enclosing object. An empty optional adds none. */
    @Retention(RetentionPolicy.RUNTIME)
    public @interface Inline {}

    /** The component is not written. */
    @Retention(RetentionPolicy.RUNTIME)
    public @interface Omit {}

    private static final JSON JACKSON = JSON.builder(JsonFactory.builder()
                    .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
                    .enable(StreamWriteFeature.WRITE_BIGDECIMAL_AS_PLAIN)
                    .build())
            .enable(JSON.Feature.WRITE_NULL_PROPERTIES)
            .build();

    private Json() {}

    /** Prints one line of ASCII, so that a peer's text cannot control a terminal. */
    public static void print(Document document, PrintStream to) throws IOException {
        to.println(JACKSON.asString(members((Record) document)));
    }

    /** The same on many lines, for a file that people read. */
    public static String indented(Document document) throws IOException {
        return JACKSON.with(JSON.Feature.PRETTY_PRINT_OUTPUT).asString(members((Record) document)) + "\n";
    }

    public static String memberName(RecordComponent component) {
        // A trailing underscore lets a component have a Java keyword as its name.
        return component
                .getName()
                .replaceAll("(?=[A-Z])", "_")
                .replaceFirst("_$", "")
                .toLowerCase(Locale.ROOT);
    }

    /** Turns records into maps, and the values that Jackson would write differently into plain ones. */
    private static @Nullable Object convert(@Nullable Object value) {
        return switch (value) {
            case Optional<?> optional -> convert(optional.orElse(null));
            case Record record -> members(record);
            case List<?> list -> list.stream().map(Json::convert).toList();
            case Enum<?> constant -> constant.name().toLowerCase(Locale.ROOT);
            case Double number -> BigDecimal.valueOf(number);
            case Instant _, Path _ -> String.valueOf(value);
            case null, default -> value;
        };
    }

    private static Map<Object, @Nullable Object> members(Record record) {
        Map<Object, @Nullable Object> members = new LinkedHashMap<>();
        for (RecordComponent component : record.getClass().getRecordComponents()) {
            try {
                Method accessor = component.getAccessor();
                accessor.setAccessible(true);
                if (component.isAnnotationPresent(Inline.class)) {
                    members.putAll(convert(accessor.invoke(record)) instanceof Map<?, ?> inner ? inner : Map.of());
                } else if (!component.isAnnotationPresent(Omit.class)) {
                    members.put(memberName(component), convert(accessor.invoke(record)));
                }
            } catch (ReflectiveOperationException e) {
                throw new IllegalStateException("cannot read " + component, e);
            }
        }
        return members;
    }
}
