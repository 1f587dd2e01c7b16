package io.nvmf4j.interop.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * A running guest: interop-tests/lab with guest/agent as its command. The agent reads the name of each job from its
 * standard input. Scripts, output and exit statuses pass through files in a shared directory, and stay there as the
 * log. Thread-safe.
 */
final class Guest implements AutoCloseable {
    enum Driver {
        RXE,
        SIW
    }

    /** The first boot on a machine also fetches the kernel, and may compile a driver. */
    private static final Duration BOOT_DEADLINE = Duration.ofMinutes(15);

    private final Driver driver;
    private final Path directory;
    private final Process process;
    private final AtomicInteger numbers = new AtomicInteger();

    private Guest(Driver driver, Path directory, Process process) {
        this.driver = driver;
        this.directory = directory;
        this.process = process;
    }

    static Guest boot(Driver driver) {
        Guest guest = launch(driver);
        try {
            guest.await(
                    () -> Optional.of(guest.directory.resolve("ready")).filter(Files::exists),
                    BOOT_DEADLINE,
                    () -> "the guest to boot; its logs are in " + guest.directory);
            return guest;
        } catch (RuntimeException | AssertionError e) {
            guest.close();
            throw e;
        }
    }

    private static Guest launch(Driver driver) {
        Path module = Checkout.root().resolve("interop-tests");
        Path directory = newDirectory(module.resolve("build/lab"), driver == Driver.RXE ? "softroce" : "iwarp");
        // The parent-death signal ends the guest however this JVM ends, SIGKILL included.
        List<String> command = new ArrayList<>(List.of("setpriv", "--pdeathsig", "TERM"));
        command.add(module.resolve("lab").toString());
        if (driver == Driver.SIW) {
            command.add("--iwarp");
        }
        command.add(module.resolve("guest/agent").toString());
        command.add(Checkout.root().toString());
        ProcessBuilder builder = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(directory.resolve("lab.log").toFile());
        builder.environment().put("OUT", directory.toString());
        builder.environment().put("LIMIT_S", "0");
        builder.environment().put("JAVA_HOME", System.getProperty("java.home"));
        builder.environment().put("NVMF4J_NO_BUILD", "1");
        return new Guest(driver, directory, startOnDedicatedThread(builder));
    }

    /** Linux sends the parent-death signal when the starting thread ends, so that thread must outlast the process. */
    private static Process startOnDedicatedThread(ProcessBuilder builder) {
        CompletableFuture<Process> started = new CompletableFuture<>();
        Thread.ofPlatform().daemon().name("lab-guest").start(() -> {
            try {
                Process process = builder.start();
                started.complete(process);
                process.onExit().join();
            } catch (IOException | RuntimeException e) {
                started.completeExceptionally(e);
            }
        });
        return started.join();
    }

    /** Creates the first of NAME-1, NAME-2 and so on that is free, so that no log is overwritten. */
    static Path newDirectory(Path parent, String name) {
        for (int number = 1; ; number++) {
            Path directory = parent.resolve(name + "-" + number);
            try {
                Files.createDirectories(parent);
                return Files.createDirectory(directory);
            } catch (IOException e) {
                if (!(e instanceof FileAlreadyExistsException && Files.exists(directory))) {
                    throw new UncheckedIOException(e);
                }
            }
        }
    }

    Driver driver() {
        return driver;
    }

    Path directory() {
        return directory;
    }

    boolean isAlive() {
        return process.isAlive();
    }

    /** Returns 1, 2 and so on, for ports and names that no earlier test in this guest has used. */
    int nextNumber() {
        return numbers.incrementAndGet();
    }

    /** Has the agent run the script JOB.sh, which must be under {@link #directory}. */
    synchronized void submit(Path job, String user) {
        try {
            process.getOutputStream().write((directory.relativize(job) + " " + user + "\n").getBytes(UTF_8));
            process.getOutputStream().flush();
        } catch (IOException e) {
            throw new AssertionError(exitLog(), e);
        }
    }

    /** Polls until the probe finds something, and fails if the deadline passes or the guest ends first. */
    <T> T await(Callable<Optional<T>> probe, Duration deadline, Supplier<String> what) {
        return Await.whileAlive(process, deadline, probe, () -> what.get() + (isAlive() ? "" : "\n" + exitLog()));
    }

    private String exitLog() {
        return "the guest has ended:\n" + read(directory.resolve("lab.log"));
    }

    /** Returns what the guest has written to the file so far; bytes that are not UTF-8 are replaced. */
    static String read(Path file) {
        try {
            return Files.exists(file) ? new String(Files.readAllBytes(file), UTF_8) : "";
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Stops QEMU without shutting the guest down, since nothing in the guest needs saving. */
    @Override
    public void close() {
        process.destroy();
        if (process.onExit().completeOnTimeout(null, 30, TimeUnit.SECONDS).join() == null) {
            process.destroyForcibly().onExit().join();
        }
    }
}
