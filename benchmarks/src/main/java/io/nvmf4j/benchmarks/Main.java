package io.nvmf4j.benchmarks;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The benchmark's command line. */
@Command(
        name = "benchmarks/run",
        showDefaultValues = true,
        sortOptions = false,
        description = "Measures nvmf4j beside SPDK and Linux.")
public final class Main implements Callable<Integer> {
    private static final Path CHECKOUT = Path.of(System.getProperty("checkout", "."));

    @Option(
            names = "--spdk",
            showDefaultValue = CommandLine.Help.Visibility.NEVER,
            description = "An SPDK source tree, built with --with-rdma.")
    private Path spdk = Path.of("");

    @Option(
            names = "--against",
            paramLabel = "CHECKOUT",
            description = "Compare the 4 KiB rows with another checkout of nvmf4j instead of SPDK.")
    private @Nullable Path against;

    @Option(names = "--only", paramLabel = "REGEX", description = "Run the rows whose names contain a match.")
    private Pattern only = Pattern.compile("");

    @Option(names = "--rounds", description = "Alternating rounds for each row. Fewer than 9 says little.")
    private int rounds = 9;

    @Option(names = "--seconds", description = "Measured seconds in each run.")
    private int seconds = 1;

    @Option(names = "--pairs-only", description = "Leave out the pairings of one of our ends with SPDK's other end.")
    private boolean pairsOnly;

    @Option(names = "--target-cpu", description = "The one core of the target's process.")
    private int targetCpu = 0;

    @Option(names = "--host-cpu", description = "The one core of the host's process.")
    private int hostCpu = 1;

    @Option(
            names = "--out",
            description = "Where results.md, chart.svg and the backing file go. Direct I/O must work there.")
    private Path out = CHECKOUT.resolve("benchmarks/build/results");

    @Option(
            names = "--target-ssh",
            paramLabel = "[USER@]HOST",
            description =
                    "Run the targets on this machine, which has this checkout and SPDK at the same paths, and use real RDMA devices.")
    private @Nullable String targetSsh;

    @Option(names = "--target-address", description = "The IPv4 address of the target's NIC.")
    private String targetAddress = "127.0.0.1";

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Show this help.")
    boolean help;

    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Main())
                .setExecutionExceptionHandler((failure, command, _) -> {
                    command.getErr().println("benchmarks/run: " + failure.getMessage());
                    return 1;
                })
                .execute(arguments));
    }

    @Override
    public Integer call() throws IOException {
        if (against == null && !Files.isExecutable(spdk.resolve("build/bin/nvmf_tgt"))) {
            throw new IOException("there is no " + spdk.resolve("build/bin/nvmf_tgt")
                    + ": give --spdk the top of a built SPDK tree, or give --against");
        }
        if (against != null && !Files.isDirectory(against.resolve("benchmarks/build/shm-verbs"))) {
            throw new IOException(against + " is not ready to be measured: run its benchmarks/run --help once");
        }
        if (targetSsh != null && targetAddress.startsWith("127.")) {
            throw new IOException("--target-ssh needs --target-address, the address of that machine's NIC");
        }
        Shell here = new Shell(List.of("sh", "-c"));
        Testbed testbed = new Testbed(
                CHECKOUT.toAbsolutePath(),
                spdk.toAbsolutePath(),
                Files.createDirectories(out).toAbsolutePath(),
                here,
                targetSsh == null ? here : Shell.bySsh(targetSsh),
                targetAddress,
                hostCpu,
                targetCpu,
                seconds);
        if (!testbed.isOneMachine()) {
            // The launcher builds what is stale.
            testbed.target().run("fio --version && " + testbed.nvmf4j() + " --version");
        }
        Report report = new Report();
        try {
            Suite suite = new Suite(testbed, rounds, !pairsOnly, only.asPredicate(), report);
            if (against == null) {
                suite.run();
            } else {
                suite.runAgainst(testbed.withCheckout(against.toAbsolutePath()));
            }
        } finally {
            Files.writeString(out.resolve("results.md"), report.markdown());
            Files.writeString(out.resolve("chart.svg"), Chart.svg(report.headlines()));
            System.out.print(report.markdown());
        }
        return 0;
    }
}
