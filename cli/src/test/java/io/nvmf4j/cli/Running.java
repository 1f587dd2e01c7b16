package io.nvmf4j.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.awaitility.Awaitility.await;

import io.nvmf4j.cli.io.StderrLog;
import io.nvmf4j.core.concurrent.Futures;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.net.Proxy;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;

/** A target that serves a configuration in the test's JVM, with its control socket in the test's directory. */
public final class Running implements AutoCloseable {
    public static final String LISTENER = "[[listener]]\naddress = 'nvme+tcp://127.0.0.1:0'\n";

    public final Cli server = new Cli();
    public final Path file;
    private final Path directory;
    private final List<BlockDevice> devices = new ArrayList<>();
    private CompletableFuture<?> serving = CompletableFuture.completedFuture(null);

    public Running(Path directory) {
        this.directory = directory;
        this.file = directory.resolve("nvmf4j.toml");
        server.environment.put("RUNTIME_DIRECTORY", directory.toString());
        server.environment.put("XDG_STATE_HOME", directory.toString());
    }

    /** Waits for something that another thread brings about. */
    public static void until(Callable<Boolean> condition) {
        await().atMost(Duration.ofMinutes(1))
                .pollInSameThread()
                .pollInterval(Duration.ofMillis(10))
                .until(condition);
    }

    public static Path resize(Path file, long sizeBytes) throws IOException {
        try (RandomAccessFile content = new RandomAccessFile(file.toFile(), "rw")) {
            content.setLength(sizeBytes);
        }
        return file;
    }

    public static String subsystem(String nqn, String... lines) {
        return "[[subsystem]]\nnqn = '" + nqn + "'\n" + String.join("\n", lines) + "\n";
    }

    public static String namespace(int nsid, Object backend, String... lines) {
        return "[[subsystem.namespace]]\nnsid = " + nsid + "\nbackend = '" + backend + "'\n" + String.join("\n", lines)
                + "\n";
    }

    public Running write(String... parts) throws IOException {
        Files.writeString(file, String.join("", parts));
        return this;
    }

    public Running start() throws Exception {
        serving = Futures.background(() -> server.run("serve", "--config", file, "--metrics", "127.0.0.1:0"));
        server.firstLine.get();
        return this;
    }

    /** Serves what the arguments name, with no configuration. */
    public Running start(Path backend, String... flags) throws Exception {
        List<Object> args = new ArrayList<>(List.of("serve", backend));
        args.addAll(List.of(flags));
        serving = Futures.background(() -> server.run(args.toArray()));
        server.firstLine.get();
        return this;
    }

    /** A command that finds the target by itself. It leaves the log with the target. */
    public Cli run(Object... args) {
        Cli cli = new Cli();
        cli.environment.put("RUNTIME_DIRECTORY", directory.toString());
        try {
            return cli.run(args);
        } finally {
            StderrLog.configure(server.console().err(), false);
        }
    }

    public Cli reload(String... parts) throws IOException {
        return write(parts).run("reload");
    }

    public Cli status() {
        return run("status", "--json").succeeds();
    }

    public String scrape() throws IOException {
        String url = server.err().replaceFirst("(?s).*metrics at (\\S+).*", "$1");
        try (InputStream in =
                URI.create(url).toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
            return new String(in.readAllBytes(), UTF_8);
        }
    }

    public String listener() {
        return status().json().get("/listeners/0/address");
    }

    public BlockDevice open(String uri, String hostNqn) throws IOException {
        devices.add(BlockDevice.open(
                uri,
                Options.builder()
                        .hostNqn(hostNqn)
                        .ioQueues(1)
                        .keepAliveTimeout(Duration.ofSeconds(60))
                        .reconnectDelay(Duration.ofMillis(50))
                        .build()));
        return devices.getLast();
    }

    @Override
    public void close() throws IOException {
        try {
            for (BlockDevice device : devices) {
                device.close();
            }
        } finally {
            server.stop.request();
            serving.join();
        }
    }
}
