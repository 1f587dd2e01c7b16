package io.nvmf4j.cli.host;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.file.EngineSelector;
import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.io.StderrLog;
import io.nvmf4j.cli.options.Seconds;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.cli.perf.Measurement;
import io.nvmf4j.cli.perf.PerfStats.Latency;
import io.nvmf4j.cli.perf.Workload;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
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
import java.util.SplittableRandom;
import java.util.UUID;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** Runs a target and a host in this process, and shows them working. */
@Command(
        name = "demo",
        header = "Show a target and a host working, with no set-up.",
        description = "Serves a temporary file on a free port, connects, writes, reads back, verifies and measures,"
                + " then prints the Java and nvme-cli lines that do the same. It uses RDMA if one of this machine's"
                + " own addresses works with it, else TCP on loopback, and says which and why. The target admits only"
                + " the demo's host, and the file is deleted afterwards.")
public final class DemoCommand extends Subcommand {
    private static final System.Logger LOG = System.getLogger(DemoCommand.class.getName());
    private static final String NQN = "nqn.2026-12.io.nvmf4j:demo";
    private static final int DISK_BYTES = 16 << 20;
    private static final int CHUNK_BYTES = 1 << 20;

    private final RdmaSysfs machine;

    @Option(
            names = "--time",
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "How long each of the two measurements lasts. The default is 1.")
    private Duration time = Duration.ofSeconds(1);

    public DemoCommand(RdmaSysfs machine) {
        this.machine = machine;
    }

    private record Summary(String transport, String reason, URI uri, long verifiedBytes, Speed depth_32, Speed depth_1)
            implements Json.Document {}

    private record Speed(long iops, Latency latencyUs) {}

    /** A running target that this host has connected to once. {@code reason} says why it has its transport. */
    private record DemoTarget(Target target, URI uri, String storage, String reason) implements Closeable {
        @Override
        public void close() throws IOException {
            target.close();
        }
    }

    @Override
    protected int run() throws IOException, InterruptedException {
        if (time.isZero()) {
            throw new IllegalArgumentException("--time must be more than 0");
        }
        StderrLog.showFrom(Level.WARNING);
        // Other machines can reach an RDMA listener, so the target admits only this random host NQN.
        Options options = Options.builder()
                .hostNqn(Nqn.ofUuid(UUID.randomUUID()))
                .controllerLossTimeout(Duration.ZERO)
                .build();
        Path directory = temporaryDirectory();
        Path file = directory.resolve("disk.img");
        // In case a signal ends the process. The JVM deletes them in reverse order.
        directory.toFile().deleteOnExit();
        file.toFile().deleteOnExit();
        Summary summary;
        try (DemoTarget target = startOnBestTransport(file, options)) {
            summary = demonstrate(target, options);
        } finally {
            Files.deleteIfExists(file);
            Files.deleteIfExists(directory);
        }
        if (json) {
            Json.print(summary, console.out());
        } else {
            printRecipe(NvmeUri.of(summary.uri()).endpoint());
        }
        return ExitStatus.OK;
    }

    private Summary demonstrate(DemoTarget target, Options options) throws IOException, InterruptedException {
        URI uri = target.uri();
        TransportType transport = NvmeUri.of(uri).endpoint().transport();
        String name = transport == TransportType.RDMA ? "RDMA" : "TCP on loopback";
        say("transport", "%s, because %s", name, Text.printable(target.reason()));
        say("target", "%s%n            %s", uri, Text.printable(target.storage()));
        warnOfSlowestEngine(target.storage());
        writeAndVerify(uri, options);
        return new Summary(
                transport.label(),
                target.reason(),
                uri,
                DISK_BYTES,
                measure(uri, options, 32),
                measure(uri, options, 1));
    }

    private Path temporaryDirectory() throws IOException {
        String variable = console.environment().getOrDefault("TMPDIR", "");
        Path parent = Path.of(variable.isEmpty() ? System.getProperty("java.io.tmpdir") : variable);
        try {
            return Files.createTempDirectory(parent, "nvmf4j-demo-");
        } catch (IOException e) {
            throw new IOException(
                    "cannot make a temporary file (" + Failures.describe(e) + "): set TMPDIR to a writable directory",
                    e);
        }
    }

    private DemoTarget startOnBestTransport(Path file, Options options) throws IOException {
        List<String> failures = new ArrayList<>();
        for (RdmaSysfs.RdmaAddress candidate : RdmaSysfs.addresses(machine.ports())) {
            String where = candidate.device() + " at " + candidate.host() + " (" + candidate.interfaceName() + ")";
            Backend storage = storage(file);
            try {
                return start(storage, new Endpoint(TransportType.RDMA, candidate.host(), 0), options, where + " works");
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
        return start(
                storage(file), new Endpoint(TransportType.TCP, "127.0.0.1", 0), options, String.join("; ", failures));
    }

    /** Opening warns of each engine that it cannot use. The demo hides that, and reports the engine that it got. */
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

    private static DemoTarget start(Backend storage, Endpoint endpoint, Options options, String reason)
            throws IOException {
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
            return new DemoTarget(target, uri, storage.toString(), reason);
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
        say("verified", "%s written, flushed, read back and compared", Text.bytes(DISK_BYTES));
    }

    private Speed measure(URI uri, Options options, int depth) throws IOException, InterruptedException {
        Workload workload = new Workload(
                Workload.Access.RANDREAD, Workload.Api.POLLED, 4096, depth, 1, 1, 1, time.dividedBy(2), time, false);
        Measurement.Result result = Measurement.run(workload, uri, options);
        result.errors().throwFirst();
        long iops = Math.round(result.stats().iops());
        Latency us = result.stats().latency();
        say(
                "depth " + depth,
                "%,d IOPS of 4 KiB random reads; latency p50 %.0f us, p99 %.0f us",
                iops,
                us.p50(),
                us.p99());
        return new Speed(iops, us);
    }

    private void say(String label, String format, Object... values) {
        if (!json) {
            printLine("%-11s ".formatted(label) + format, values);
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
