package io.nvmf4j.backends.rbd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.RbdBuilder;
import io.nvmf4j.backends.TestReactor;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.awaitility.Awaitility;

/** A real cluster from scripts/ceph-cluster. It starts on first use, and ends when this JVM closes the script's input. */
final class Ceph {
    private static final AtomicInteger NUMBERS = new AtomicInteger();

    private static final Path DIRECTORY;
    private static final Process SCRIPT;

    static final Path CONF;
    static final Path KEYRING;

    static {
        try {
            DIRECTORY = Files.createTempDirectory("nvmf4j-ceph");
            CONF = DIRECTORY.resolve("ceph.conf");
            KEYRING = DIRECTORY.resolve("gateway.keyring");
            SCRIPT = new ProcessBuilder(
                            "sh", "-c", "../scripts/ceph-cluster \"$0\"; rm -rf \"$0\"", DIRECTORY.toString())
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
            assertThat(SCRIPT.inputReader().readLine()).isEqualTo("ready");
            // Every test runs with a configuration that would be unsafe if it were obeyed.
            Files.writeString(CONF, """
                    [client.gateway]
                    rbd cache = true
                    rbd cache policy = writeback
                    rbd cache writethrough until flush = false
                    rbd cache max dirty age = 1000
                    rbd blocklist on break lock = false
                    rados osd op timeout = 1
                    [client.admin]
                    objecter inflight op bytes = 2M
                    """, StandardOpenOption.APPEND);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private Ceph() {}

    /** Makes an image, and returns its name with its pool. */
    static String newImage(long sizeBytes, String... options) {
        String name = "rbd/image" + NUMBERS.incrementAndGet();
        run("rbd create " + name + " --size " + sizeBytes + "B " + String.join(" ", options));
        return name;
    }

    static RbdBuilder builder(String name) {
        return Backends.rbd(name).configFile(CONF).user("gateway").keyring(KEYRING);
    }

    static RbdOptions options(String name, Gateway gateway) {
        return new RbdOptions(ImageName.parse(name), CONF, "gateway", KEYRING, 4096, name.contains("@"), gateway);
    }

    static String run(String command) {
        return new String(bytesFrom(command), UTF_8);
    }

    /** Runs one of Ceph's commands as its administrator. */
    static byte[] bytesFrom(String command) {
        try {
            Process process = start(command);
            byte[] output = process.getInputStream().readAllBytes();
            assertThat(process.onExit().join().exitValue()).as(command).isZero();
            return output;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    static Process start(String command) throws IOException {
        List<String> words = new ArrayList<>(List.of("timeout", "60"));
        words.addAll(List.of(command.split(" ")));
        ProcessBuilder builder = new ProcessBuilder(words).redirectError(ProcessBuilder.Redirect.DISCARD);
        builder.environment().put("CEPH_CONF", CONF.toString());
        return builder.start();
    }

    /** Stops these daemons, of mon and osd, until the result is closed. */
    static AutoCloseable pause(String... daemons) throws IOException, InterruptedException {
        signal("STOP", daemons);
        return () -> signal("CONT", daemons);
    }

    private static void signal(String signal, String... daemons) throws IOException, InterruptedException {
        for (Path file :
                Stream.of(daemons).map(name -> DIRECTORY.resolve(name + ".pid")).toList()) {
            String command = "kill -s " + signal + " " + Files.readString(file).strip();
            assertThat(new ProcessBuilder("sh", "-c", command).start().waitFor())
                    .isZero();
        }
    }

    /** The condition runs on the caller's thread, so it may turn a {@link TestReactor}. */
    static void await(String what, Callable<Boolean> condition) {
        Awaitility.await(what)
                .pollInSameThread()
                .pollInterval(Duration.ofMillis(5))
                .atMost(Duration.ofSeconds(30))
                .until(condition);
    }
}
