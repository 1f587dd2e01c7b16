package io.nvmf4j.cli.selftest;

import io.nvmf4j.cli.io.ExitStatus;
import io.nvmf4j.cli.options.DeviceAddress;
import io.nvmf4j.cli.options.HostOptions;
import io.nvmf4j.cli.options.Seconds;
import io.nvmf4j.cli.options.Subcommand;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.daemon.text.Failures;
import io.nvmf4j.daemon.text.Json;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Checks the arguments, and runs a {@link Selftest}. */
@Command(
        name = "selftest",
        header = "Test this machine and a target on a scratch namespace, and write a report.",
        description = "Destroys the namespace's data. It verifies I/O over sizes and depths, on many queues and across"
                + " reconnects, and then measures briefly. The report has the versions, the RDMA device with its"
                + " firmware, and each step's result. It holds addresses and NQNs, but no key. The exit status is 1 if"
                + " a step fails or the test is interrupted.")
public final class SelftestCommand extends Subcommand {
    private static final int MANY_QUEUES = 64;
    private static final Duration RECONNECT_LIMIT = Duration.ofSeconds(30);
    private static final Duration LONGEST = Duration.ofDays(7);

    @Parameters(paramLabel = "URI", arity = "0..1", description = "The scratch namespace: " + DeviceAddress.URI_HELP)
    private @Nullable String uri;

    @Option(
            names = "--overwrite",
            description = "Allow the test, which destroys the data on the namespace. Without it, the command only says"
                    + " which namespace that is.")
    private boolean overwrite;

    @Option(
            names = "--time",
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "About how long all the steps together take. The default is 60. Every step runs, however"
                    + " short this is.")
    private Duration time = Duration.ofSeconds(60);

    @Option(
            names = "--report",
            paramLabel = "PATH",
            description = "The report's file, which must not exist, or a directory for it. The default is"
                    + " nvmf4j-selftest-DATE-TIME.json in the current directory.")
    private Path reportPath = Path.of("");

    @Mixin
    private DeviceAddress address = new DeviceAddress();

    @Mixin
    private HostOptions host = new HostOptions();

    private final String version;
    private final RdmaSetup setup;
    private final Supplier<LockedMemory> memory;

    public SelftestCommand(String version, RdmaSetup setup, Supplier<LockedMemory> memory) {
        this.version = version;
        this.setup = setup;
        this.memory = memory;
    }

    @Override
    protected int run() throws IOException {
        URI device = address.resolve(uri);
        Options options = host.applyTo(Options.builder().ioQueues(MANY_QUEUES).controllerLossTimeout(RECONNECT_LIMIT))
                .build();
        if (time.isZero() || time.compareTo(LONGEST) > 0) {
            throw new IllegalArgumentException("--time must be more than 0, and at most " + LONGEST.toSeconds());
        } else if (!overwrite) {
            throw new IllegalArgumentException("selftest destroys the data on " + name(device, options)
                    + ": add --overwrite if that is a scratch namespace");
        }
        console.stop().intercept();
        try (ReportFile file = ReportFile.create(reportPath, LocalDateTime.now(ZoneId.systemDefault()))) {
            SelftestOutput output = new SelftestOutput(json ? console.err() : console.out());
            LocalMachine machine = new LocalMachine(version, setup, memory.get());
            SelftestReport report = new Selftest(
                            device,
                            options,
                            machine,
                            file,
                            output,
                            console.stop().requested())
                    .run(time);
            if (json) {
                Json.print(report, console.out());
            }
            output.printSummary(report);
            file.throwIfUnwritten();
            return report.ok() ? ExitStatus.OK : ExitStatus.FAILED;
        }
    }

    /** Asks the target which disk the address leads to. That writes nothing. */
    private static String name(URI device, Options options) {
        try {
            return ScratchNamespace.find(device, options).toString();
        } catch (IOException e) {
            return device + ", which cannot be opened now (" + Failures.describe(e) + ")";
        }
    }
}
