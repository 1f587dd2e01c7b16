package io.nvmf4j.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import io.nvmf4j.backends.Backend;
import io.nvmf4j.cli.io.Console;
import io.nvmf4j.cli.io.StopSignal;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;

/** One run of the command inside the test's JVM. The test's thread sets it up, and any thread may run it. */
public final class Cli {
    public static final String NQN = "nqn.2026-12.org.example:vol";

    public final Map<String, String> environment = new HashMap<>();
    public final StopSignal stop = StopSignal.manual();
    public final CompletableFuture<String> firstLine = new CompletableFuture<>();
    public InputStream in = new ByteArrayInputStream(new byte[0]);
    public boolean terminal;
    public int status = -1;

    private final ByteArrayOutputStream err = new ByteArrayOutputStream();
    private final ByteArrayOutputStream out = new ByteArrayOutputStream() {
        @Override
        public void flush() {
            if (!firstLine.isDone() && toString(UTF_8).endsWith("\n")) {
                firstLine.complete(toString(UTF_8).strip());
            }
        }
    };

    public static Cli of(Object... args) {
        return new Cli().run(args);
    }

    /** A target on a free loopback port. */
    public static Target target(Backend... backends) throws IOException {
        Subsystem.Builder subsystem = Subsystem.builder(NQN);
        Arrays.stream(backends).forEach(subsystem::namespace);
        return Target.builder()
                .listen(URI.create("nvme+tcp://127.0.0.1:0"))
                .subsystem(subsystem.build())
                .start();
    }

    public static byte[] random(int length) {
        byte[] bytes = new byte[length];
        new SplittableRandom(length).nextBytes(bytes);
        return bytes;
    }

    public Console console() {
        return new Console(
                in,
                out,
                new PrintStream(out, true, UTF_8),
                new PrintStream(err, true, UTF_8),
                () -> terminal,
                environment,
                stop);
    }

    public Cli run(Object... args) {
        status = Main.run(console(), Arrays.stream(args).map(Object::toString).toArray(String[]::new));
        firstLine.completeExceptionally(new AssertionError("it exited with " + status + ": " + err()));
        return this;
    }

    public Cli succeeds() {
        assertThat(status).as(err()).isZero();
        return this;
    }

    public Cli fails(int expected, String... words) {
        assertThat(status).as(err()).isEqualTo(expected);
        assertThat(err()).contains(words).doesNotContainPattern("(?m)^(nvmf4j: .*Exception| +at )");
        return this;
    }

    public byte[] data() {
        return out.toByteArray();
    }

    public String out() {
        return out.toString(UTF_8);
    }

    public String err() {
        return err.toString(UTF_8);
    }

    /** The output's values as text, by JSON pointer. */
    public Map<String, String> json() {
        return tokens(JsonToken::isScalarValue);
    }

    /** The JSON pointer of each of the output's fields. */
    Set<String> pointers() {
        return tokens(token -> token == JsonToken.FIELD_NAME).keySet();
    }

    private Map<String, String> tokens(Predicate<JsonToken> wanted) {
        Map<String, String> values = new HashMap<>();
        try (JsonParser parser = new JsonFactory().createParser(data())) {
            for (JsonToken token = parser.nextToken(); token != null; token = parser.nextToken()) {
                if (wanted.test(token)) {
                    values.put(parser.getParsingContext().pathAsPointer().toString(), parser.getText());
                }
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return values;
    }

    public double number(String pointer) {
        return Double.parseDouble(json().get(pointer));
    }
}
