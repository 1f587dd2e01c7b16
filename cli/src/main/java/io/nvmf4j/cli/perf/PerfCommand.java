package io.nvmf4j.cli.perf;

import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.options.DeviceAddress;
import io.nvmf4j.cli.options.HostOptions;
import io.nvmf4j.cli.options.PathOptions;
import io.nvmf4j.cli.options.Seconds;
import io.nvmf4j.cli.options.SizeConverter;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.cli.perf.Measurement.Result;
import io.nvmf4j.cli.perf.PerfStats.Latency;
import io.nvmf4j.cli.perf.Workload.Access;
import io.nvmf4j.cli.perf.Workload.Api;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import java.io.IOException;
import java.net.URI;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Makes a {@link Workload} of the flags, measures it and prints the result. */
@Command(
        name = "perf",
        header = "Measure a device's IOPS, throughput and latency.",
        description = "Keeps a fixed number of operations in flight for a time. Latency runs from before an operation"
                + " is submitted until its completion is reported. The first error or mismatch ends the run, with exit"
                + " status 1.")
public final class PerfCommand extends Subcommand {
    private static final int MAX_IN_FLIGHT = 1 << 20;
    private static final int MAX_QUEUE_SIZE = 4096;

    @Parameters(paramLabel = "URI", arity = "0..1", description = "The device: " + DeviceAddress.URI_HELP)
    private @Nullable String uri;

    @Option(
            names = "--rw",
            paramLabel = "PATTERN",
            description = "read or write (sequential), randread, randwrite, or randrw (half of each). The default is"
                    + " randread. Offsets cover the whole device.")
    private Access access = Access.RANDREAD;

    @Option(
            names = "--bs",
            paramLabel = "SIZE",
            converter = SizeConverter.class,
            description = "The size of each operation, in whole blocks. The default is 4k.")
    private long ioBytes = 4096;

    @Option(
            names = "--depth",
            paramLabel = "N",
            description = "The operations in flight on each queue. The default is 32.")
    private int depth = 32;

    @Option(
            names = "--queues",
            paramLabel = "N",
            description = "The I/O queues to ask for on each connection. The default is 1. If the target grants fewer,"
                    + " the blocking and async APIs share them, and the result shows how many.")
    private int queues = 1;

    @Option(
            names = "--connections",
            paramLabel = "N",
            description = "The number of separate controllers to connect. The default is 1.")
    private int connections = 1;

    @Option(
            names = "--threads",
            paramLabel = "N",
            description = "The threads that share the polled queues. The default is one for each queue of a single"
                    + " connection, and one in all for several connections.")
    private @Nullable Integer threads;

    @Option(
            names = "--time",
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "How long to measure. The default is 10.")
    private Duration time = Duration.ofSeconds(10);

    @Option(
            names = "--warmup",
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "How long to run before measuring, while the JVM compiles. The default is 2.")
    private Duration warmup = Duration.ofSeconds(2);

    @Option(
            names = "--api",
            paramLabel = "API",
            description = "polled (the default) uses polled queues; blocking uses a virtual thread for each operation"
                    + " in flight; async uses a future for each.")
    private Api api = Api.POLLED;

    @Option(
            names = "--verify",
            description = "Check each read against what was last written there, and afterwards read back all that was"
                    + " written. A pattern that only reads writes first, so this always needs --overwrite.")
    private boolean verify;

    @Option(names = "--overwrite", description = "Allow writing, which destroys the data on the device.")
    private boolean overwrite;

    @Mixin
    private DeviceAddress address = new DeviceAddress();

    @Mixin
    private PathOptions paths = new PathOptions();

    @Mixin
    private HostOptions host = new HostOptions();

    @Override
    protected int run() throws IOException, InterruptedException {
        URI device = address.resolve(uri);
        Workload workload = workload();
        if (workload.changesData() && !overwrite) {
            throw new IllegalArgumentException((verify ? "--verify" : "--rw " + label(access))
                    + " writes over the data on " + device + ": add --overwrite if it may be destroyed");
        }
        Result result = Measurement.run(workload, device, options());
        Summary summary = summarize(device, workload, result);
        if (json) {
            Json.print(summary, console.out());
        } else {
            print(summary);
        }
        result.errors().throwFirst();
        return ExitStatus.OK;
    }

    private Workload workload() {
        require("--bs", ioBytes, 512, 1 << 30);
        require("--depth", depth, 1, 1 << 16);
        require("--queues", queues, 1, 1024);
        require("--connections", connections, 1, 1 << 16);
        require("--depth times --queues times --connections", (long) depth * queues * connections, 1, MAX_IN_FLIGHT);
        if (time.isZero()) {
            throw new IllegalArgumentException("--time must be more than 0");
        }
        if (threads != null && api != Api.POLLED) {
            throw new IllegalArgumentException("--threads is for --api polled: " + label(api) + " is sized by --depth");
        }
        if (host.ioQueues.isPresent() && api == Api.POLLED) {
            throw new IllegalArgumentException("--nr-io-queues does not apply to --api polled: use --queues");
        }
        int pollers = threads != null ? threads : connections == 1 ? queues : 1;
        require("--threads, with a queue for each,", pollers, 1, (long) queues * connections);
        return new Workload(access, api, (int) ioBytes, depth, queues, connections, pollers, warmup, time, verify);
    }

    private static void require(String what, long value, long least, long most) {
        if (value < least || value > most) {
            throw new IllegalArgumentException(what + " must be from " + least + " to " + most + ", not " + value);
        }
    }

    private Options options() {
        Options.Builder options = Options.builder();
        if (api == Api.POLLED) {
            options.polledQueues(queues);
        } else {
            // An NVMe queue holds one command fewer than it has entries.
            options.ioQueues(queues).queueSize(Math.clamp(depth + 1L, 128, MAX_QUEUE_SIZE));
        }
        return paths.applyTo(host.applyTo(options)).build();
    }

    private record Summary(
            URI uri,
            Access rw,
            long bs,
            int depth,
            int queues,
            int connections,
            int inFlight,
            Api api,
            Optional<Integer> threads,
            double seconds,
            long reads,
            long writes,
            double iops,
            long bytesPerSecond,
            long errors,
            long mismatches,
            long verified,
            Latency latencyUs)
            implements Json.Document {}

    private Summary summarize(URI device, Workload workload, Result result) {
        PerfStats stats = result.stats();
        return new Summary(
                device,
                access,
                ioBytes,
                depth,
                result.queues(),
                connections,
                workload.taskCount(),
                api,
                api == Api.POLLED ? Optional.of(workload.threads()) : Optional.empty(),
                stats.seconds(),
                stats.operations() - stats.writes(),
                stats.writes(),
                Math.round(stats.iops() * 100) / 100.0,
                Math.round(stats.iops() * ioBytes),
                result.errors().count(),
                result.errors().mismatches(),
                result.verified(),
                stats.latency());
    }

    private void print(Summary run) {
        String load = run.queues() == queues ? "depth " + depth + ", " : depth * queues + " in flight on ";
        String over = count(run.queues(), "queue") + ", " + count(connections, "connection");
        printLine(
                "%s, %s, %s%s, %s API, %.1f s",
                label(access), Text.bytes(ioBytes), load, over, label(api), run.seconds());
        printLine("  IOPS        %,.0f", run.iops());
        printLine("  throughput  %s/s", Text.bytes(run.bytesPerSecond()));
        Latency us = run.latencyUs();
        printLine(
                "  latency     mean %.1f, p50 %.1f, p99 %.1f, p99.9 %.1f, max %.1f us",
                us.mean(), us.p50(), us.p99(), us.p999(), us.max());
        printLine("  operations  %s, %s", count(run.reads(), "read"), count(run.writes(), "write"));
        if (verify) {
            printLine("  verified    %s, %d wrong", count(run.verified(), "read"), run.mismatches());
        }
        printLine("  errors      %d", run.errors());
    }

    private static String count(long number, String noun) {
        return String.format(Locale.ROOT, "%,d %s%s", number, noun, number == 1 ? "" : "s");
    }

    private static String label(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }
}
