package io.nvmf4j.cli.host;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.file.EngineSelector;
import io.nvmf4j.cli.io.Console;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.io.StderrLog;
import io.nvmf4j.cli.options.Seconds;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.cli.perf.Measurement;
import io.nvmf4j.cli.perf.PerfCommand;
import io.nvmf4j.cli.perf.PerfStats;
import io.nvmf4j.cli.perf.Workload;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Endpoint;
import io.nvmf4j.proto.Nqn;
import io.nvmf4j.proto.NvmeUri;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.TransportType;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.Closeable;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.UUID;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Runs both ends in this process and shows them working. The main thread owns the target and the device. */
@Command(
        name = "demo",
        header = "Show a target and a host working, with no set-up.",
        description = "Serves a temporary file on a free port, connects, writes, reads back, verifies and measures,"
                + " then prints the Java and nvme-cli lines that do the same. It uses RDMA if one of this machine's"
                + " own addresses works with it, else TCP on loopback, and says which and why. Only its own host is"
                + " admitted, and it leaves nothing behind.")
public final class DemoCommand extends Subcommand {
    private static final System.Logger LOG = System.getLogger(DemoCommand.class.getName());
    private static final String NQN = "nqn.2026-12.io.nvmf4j:demo";
    private static final int DISK_BYTES = 16 << 20;
    private static final int CHUNK_BYTES = 1 << 20;

    private final RdmaSysfs machine;
    private final Json summary = new Json();

    @Option(
            names = "--time",
            order = 1,
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "How long each of the two measurements lasts. The default is 1.")
    private Duration time = Duration.ofSeconds(1);

    @Option(names = "--json", order = 900, description = "Print only the results, as JSON.")
    private boolean json;

    public DemoCommand(Console console, RdmaSysfs machine) {
        super(console);
        this.machine = machine;
    }

    /** A target that is known to accept this host, and what it serves. */
    private record Setting(Target target, URI uri, String storage) implements Closeable {
        @Override
        public void close() throws IOException {
            target.close();
        }
    }

    @Override
    public int run() throws IOException, InterruptedException {
        if (time.isZero()) {
            throw new IllegalArgumentException("--time must be more than 0");
        }
        StderrLog.showFrom(Level.WARNING);
        // An RDMA listener can be reached from other machines, so it admits only a name that nobody else knows.
        Options options = Options.builder()
                .hostNqn(Nqn.ofUuid(UUID.randomUUID()))
                .controllerLossTimeout(Duration.ZERO)
                .build();
        Path directory = temporaryDirectory();
        Path file = directory.resolve("disk.img");
        // For a signal. They are deleted in reverse order.
        directory.toFile().deleteOnExit();
        file.toFile().deleteOnExit();
        Endpoint endpoint;
        try (Setting setting = choose(file, options)) {
            endpoint = NvmeUri.of(setting.uri()).endpoint();
            say("target", setting.uri() + "\n            " + Text.printable(setting.storage()));
            warnOfSlowestEngine(setting.storage());
            summary.put("uri", setting.uri());
            writeAndVerify(setting.uri(), options);
            summary.put("depth_32", measure(setting.uri(), options, 32));
            summary.put("depth_1", measure(setting.uri(), options, 1));
        } finally {
            Files.deleteIfExists(file);
            Files.deleteIfExists(directory);
        }
        if (json) {
            summary.print(console.out());
        } else {
            printRecipe(endpoint);
        }
        return ExitStatus.OK;
    }

    private Path temporaryDirectory() throws IOException {
        String variable = console.variable("TMPDIR");
        Path parent = Path.of(variable.isEmpty() ? System.getProperty("java.io.tmpdir") : variable);
        try {
            return Files.createTempDirectory(parent, "nvmf4j-demo-");
        } catch (IOException e) {
            throw new IOException(
                    "cannot make a temporary file (" + Failures.describe(e) + "): set TMPDIR to a writable directory",
                    e);
        }
    }

    private Setting choose(Path file, Options options) throws IOException {
        List<String> failures = new ArrayList<>();
        for (RdmaSysfs.RdmaAddress candidate : RdmaSysfs.addresses(machine.ports())) {
            String where = candidate.device() + " at " + candidate.host() + " (" + candidate.interfaceName() + ")";
            Backend storage = storage(file);
            try {
                Setting setting = start(storage, new Endpoint(TransportType.RDMA, candidate.host(), 0), options);
                sayTransport(TransportType.RDMA, where + " works");
                return setting;
            } catch (IOException e) {
                failures.add(where + " failed: " + Failures.describe(e));
            }
        }
        List<String> devices = machine.devices();
        if (devices.isEmpty()) {
            failures.add("this machine has no RDMA device");
        } else if (failures.isEmpty()) {
            failures.add("no interface of " + String.join(" or ", devices) + " is up with an IP address");
        }
        sayTransport(TransportType.TCP, String.join("; ", failures));
        return start(storage(file), new Endpoint(TransportType.TCP, "127.0.0.1", 0), options);
    }

    /** Opening warns of each engine that it cannot use. The demo hides that, and reports only the engine that it got. */
    private static Backend storage(Path file) throws IOException {
        StderrLog.showFrom(Level.ERROR);
        try {
            return Backends.file(file).createWithSize(DISK_BYTES).open();
        } finally {
            StderrLog.showFrom(Level.WARNING);
        }
    }

    private static void warnOfSlowestEngine(String storage) {
        try {
            if (storage.contains("engine " + Engine.FILE + ",")) {
                EngineSelector.checkAvailable(Engine.IO_URING);
            }
        } catch (IOException e) {
            LOG.log(Level.WARNING, "the demo runs on the slowest engine, because " + e.getMessage());
        }
    }

    private static Setting start(Backend storage, Endpoint endpoint, Options options) throws IOException {
        Target target = Target.builder()
                .listen(URI.create(endpoint.toString()))
                .reactors(1)
                .subsystem(Subsystem.builder(NQN)
                        .allowHost(options.hostNqn())
                        .namespace(storage)
                        .build())
                .start();
        try {
            URI uri = target.devices().getFirst();
            BlockDevice.open(uri, options).close();
            return new Setting(target, uri, storage.toString());
        } catch (IOException | RuntimeException e) {
            try (target) {
                throw e;
            }
        }
    }

    private void writeAndVerify(URI uri, Options options) throws IOException {
        byte[] expected = new byte[CHUNK_BYTES];
        byte[] found = new byte[CHUNK_BYTES];
        try (BlockDevice disk = BlockDevice.open(uri, options)) {
            for (long offset = 0; offset < DISK_BYTES; offset += CHUNK_BYTES) {
                new SplittableRandom(offset).nextBytes(expected);
                disk.write(offset, expected);
            }
            disk.flush();
            for (long offset = 0; offset < DISK_BYTES; offset += CHUNK_BYTES) {
                new SplittableRandom(offset).nextBytes(expected);
                disk.read(offset, found);
                int difference = Arrays.mismatch(expected, found);
                if (difference >= 0) {
                    throw new IOException("the byte at offset " + (offset + difference) + " is not what was written");
                }
            }
        }
        say("verified", Text.bytes(DISK_BYTES) + " written, flushed, read back and compared");
        summary.put("verified_bytes", DISK_BYTES);
    }

    private Json measure(URI uri, Options options, int depth) throws IOException, InterruptedException {
        Workload workload = new Workload(
                Workload.Access.RANDREAD, Workload.Api.POLLED, 4096, depth, 1, 1, 1, time.dividedBy(2), time, false);
        Measurement.Result result = Measurement.run(workload, () -> BlockDevice.open(uri, options));
        PerfCommand.throwFirstError(result);
        PerfStats stats = result.stats();
        say(
                "depth " + depth,
                String.format(
                        Locale.ROOT,
                        "%,.0f IOPS of 4 KiB random reads; latency p50 %.0f us, p99 %.0f us",
                        stats.iops(),
                        stats.percentileMicros(50),
                        stats.percentileMicros(99)));
        return new Json().put("iops", Math.round(stats.iops())).put("latency_us", PerfCommand.latencyJson(stats));
    }

    private void sayTransport(TransportType transport, String reason) {
        say(
                "transport",
                (transport == TransportType.RDMA ? "RDMA" : "TCP on loopback") + ", because " + Text.printable(reason));
        summary.put("transport", transport.label()).put("reason", reason);
    }

    private void say(String label, String text) {
        if (!json) {
            console.out().println(String.format(Locale.ROOT, "%-11s %s", label, text));
        }
    }

    private void printRecipe(Endpoint used) {
        Endpoint endpoint = new Endpoint(used.transport(), used.host(), Endpoint.DEFAULT_PORT);
        String access = used.transport() == TransportType.RDMA ? " --allow-any-host" : "";
        console.out()
                .print("""

                The target and its file are gone. To serve a disk that stays:

                    nvmf4j serve disk.img --size 1G --nqn %2$s --listen '%1$s'%3$s

                To use it from Java:

                    try (BlockDevice disk = BlockDevice.open(URI.create("%1$s/%2$s"))) {
                        byte[] block = new byte[4096];
                        disk.write(0, block);
                        disk.flush();
                        disk.read(0, block);
                    }

                To use it from Linux, as root:

                    modprobe nvme-%4$s
                    nvme connect -t %4$s -a %5$s -s 4420 -n %2$s
                """.formatted(endpoint, NQN, access, used.transport().label(), used.host()));
    }
}
