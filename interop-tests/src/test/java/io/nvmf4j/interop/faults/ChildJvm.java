package io.nvmf4j.interop.faults;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.interop.lab.Await;
import io.nvmf4j.interop.lab.Programs;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;

/**
 * A program in its own JVM on this machine. The test controls it by {@link LineProtocol}, and the thread that started
 * it owns it.
 */
final class ChildJvm implements AutoCloseable {
    private static final Duration TIMEOUT = Duration.ofMinutes(2);

    private final String name;
    private final Path output;
    private final Process process;
    private int requests;

    /** Starts a program. Its log file replaces that of the last run of the same program. */
    ChildJvm(Class<?> program, Path directory) throws IOException {
        this(program.getSimpleName(), directory, Programs.command(program));
    }

    /** Starts any command, which need not speak {@link LineProtocol}. */
    ChildJvm(String name, Path directory, List<String> command) throws IOException {
        this.name = name;
        output = directory.resolve(name + ".log");
        command.add(1, "-XX:TieredStopAtLevel=1"); // Most of these JVMs run for only a second.
        process = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
    }

    String ask(Object... words) {
        String prefix = LineProtocol.answerPrefix(++requests);
        try {
            process.getOutputStream().write((LineProtocol.line(words) + "\n").getBytes(UTF_8));
            process.getOutputStream().flush();
        } catch (IOException e) {
            throw new AssertionError(name + " has ended:\n" + log(), e);
        }
        return await(
                "the answer to " + words[0],
                () -> log().lines()
                        .filter(line -> line.startsWith(prefix))
                        .map(line -> line.substring(prefix.length()))
                        .findFirst());
    }

    long countLogged(String text) {
        return log().lines().filter(line -> line.contains(text)).count();
    }

    /** Polls until the probe returns a value. A failure shows this JVM's output. */
    <T> T await(String what, Callable<Optional<T>> probe) {
        return Await.whileAlive(process, TIMEOUT, probe, () -> what + " from " + name + ":\n" + log());
    }

    void until(String what, Callable<Boolean> condition) {
        await(what, () -> Optional.of(condition.call()).filter(met -> met));
    }

    void signal(String signal) throws IOException, InterruptedException {
        if (new ProcessBuilder("sh", "-c", "kill -s " + signal + " " + process.pid())
                        .start()
                        .waitFor()
                != 0) {
            throw new AssertionError(name + " has ended:\n" + log());
        }
    }

    /** Sends SIGTERM, and fails unless the exit status is 0. */
    void stop() throws IOException, InterruptedException {
        signal("TERM");
        if (!process.waitFor(TIMEOUT) || process.exitValue() != 0) {
            throw new AssertionError(name + " did not exit with status 0:\n" + log());
        }
    }

    /** Sends SIGKILL, and fails if it had ended by itself or had logged an error. */
    void kill() {
        boolean alive = process.isAlive();
        close();
        if (!alive || log().lines().anyMatch(line -> line.startsWith("error: ") || line.startsWith("Exception in"))) {
            throw new AssertionError(name + " failed:\n" + log());
        }
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }

    /** Returns the complete lines of its output so far. */
    String log() {
        try {
            String text = new String(Files.readAllBytes(output), UTF_8);
            return text.substring(0, text.lastIndexOf('\n') + 1);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
