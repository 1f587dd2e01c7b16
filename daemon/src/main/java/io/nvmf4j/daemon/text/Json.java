package io.nvmf4j.daemon.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.json.JsonWriteFeature;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.net.URI;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;

/** A JSON object whose members keep their order. One thread builds and prints it. */
public final class Json {
    private final Map<String, Object> members = new LinkedHashMap<>();

    /** The value is text, a number, a boolean, a {@code Json}, a list or map of those, or an optional (empty is null). */
    public Json put(String name, Object value) {
        members.put(name, value);
        return this;
    }

    /** Prints one line of ASCII, so that a peer's text cannot steer a terminal. */
    public void print(PrintStream to) throws IOException {
        ByteArrayOutputStream line = new ByteArrayOutputStream();
        try (JsonGenerator out = JsonFactory.builder()
                .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
                .build()
                .createGenerator(line)) {
            write(out, this);
        }
        to.println(line.toString(UTF_8));
    }

    private static void write(JsonGenerator out, Object value) throws IOException {
        switch (value) {
            case Json object -> write(out, object.members);
            case Map<?, ?> map -> {
                out.writeStartObject();
                for (Map.Entry<?, ?> member : map.entrySet()) {
                    out.writeFieldName(String.valueOf(member.getKey()));
                    write(out, Optional.ofNullable(member.getValue()));
                }
                out.writeEndObject();
            }
            case List<?> list -> {
                out.writeStartArray();
                for (Object element : list) {
                    write(out, Optional.ofNullable(element));
                }
                out.writeEndArray();
            }
            case Optional<?> optional when optional.isPresent() -> write(out, optional.get());
            case Optional<?> _ -> out.writeNull();
            case Boolean flag -> out.writeBoolean(flag);
            case Double number -> out.writeNumber(BigDecimal.valueOf(number).toPlainString());
            case Number number -> out.writeNumber(number.longValue());
            case String _, URI _, UUID _ -> out.writeString(value.toString());
            default -> throw new IllegalStateException("no JSON form for " + value.getClass());
        }
    }
}
