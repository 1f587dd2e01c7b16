package io.nvmf4j.benchmarks;

import static io.nvmf4j.benchmarks.Comparison.Unit.GIB_PER_SECOND;
import static io.nvmf4j.benchmarks.Comparison.Unit.IOPS;
import static io.nvmf4j.benchmarks.Comparison.Unit.MICROSECONDS;

import io.nvmf4j.benchmarks.Comparison.Unit;
import io.nvmf4j.benchmarks.LoadGenerators.Sample;
import io.nvmf4j.benchmarks.Testbed.Fabric;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import java.util.function.ToDoubleFunction;

/** The rows of the benchmark. */
final class Suite {
    static final String SPDK_PAIR = "SPDK on SPDK";
    static final String OUR_PAIR = "nvmf4j on nvmf4j";

    private static final Load READS = Load.small("randread", 128);
    private static final Load WRITES = Load.small("randwrite", 128);
    private static final Load ONE_READ = Load.small("randread", 1);

    private interface Rows {
        void run(LoadGenerators hosts, TargetProcess ours, TargetProcess spdk) throws IOException;
    }

    private final Testbed testbed;
    private final int rounds;
    private final boolean crossed;
    private final Predicate<String> wanted;
    private final Report report;

    Suite(Testbed testbed, int rounds, boolean crossed, Predicate<String> wanted, Report report) {
        this.testbed = testbed;
        this.rounds = rounds;
        this.crossed = crossed;
        this.wanted = wanted;
        this.report = report;
    }

    void run() throws IOException {
        smallIo("verbs", testbed.isOneMachine() ? "Verbs stand-in" : "RDMA", Fabric.RDMA, new Storage.Null());
        smallIo("tcp", "TCP", Fabric.TCP, new Storage.Memory());
        Load large = new Load("randread", 128 << 10, 32, 1);
        row(
                "tcp-128k",
                Fabric.TCP,
                new Storage.Memory(),
                (hosts, ours, spdk) -> measure(
                        pairs(hosts, "tcp-128k", "TCP, 128 KiB reads, depth 32", GIB_PER_SECOND, large, ours, spdk)));
        crossedRow(
                "tcp-64",
                "TCP, 64 connections of one controller, depth 32",
                IOPS,
                new Load("randread", 4096, 32, 64),
                Fabric.TCP,
                new Storage.Memory());
        file("tcp-file", "TCP, a file with direct I/O, depth 128", testbed.out(), true);
        file("tcp-tmpfs", "TCP, a file on tmpfs, depth 128", Path.of("/dev/shm"), false);
        row(
                "api-deep",
                Fabric.TCP,
                new Storage.Memory(),
                (hosts, ours, _) -> apis(hosts, "api-deep", "TCP, 128 in flight", IOPS, READS, ours));
        row(
                "api-one",
                Fabric.TCP,
                new Storage.Memory(),
                (hosts, ours, _) -> apis(hosts, "api-one", "TCP, one caller", MICROSECONDS, ONE_READ, ours));
        row("tcp-640", Fabric.TCP, new Storage.Memory(), (hosts, ours, spdk) -> {
            new Footprint(testbed, hosts, report).connections(ours, spdk);
            manyHosts(hosts, ours);
        });
        row(
                "idle",
                Fabric.TCP,
                new Storage.Null(),
                (hosts, ours, spdk) -> new Footprint(testbed, hosts, report).idle(ours, spdk));
        row(
                "verbs-gc",
                Fabric.RDMA,
                new Storage.Null(),
                (hosts, ours, _) -> new Footprint(testbed, hosts, report).collections("verbs-gc", ours));
        row(
                "tcp-gc",
                Fabric.TCP,
                new Storage.Memory(),
                (hosts, ours, _) -> new Footprint(testbed, hosts, report).collections("tcp-gc", ours));
        if (testbed.isOneMachine() && wanted.test("verbs-scraped")) {
            scraped();
        }
        if (testbed.isOneMachine() && wanted.test("softroce")) {
            softRoce();
        }
    }

    /** Runs the 4 KiB rows with another build of nvmf4j in SPDK's place. */
    void runAgainst(Testbed other) throws IOException {
        for (Fabric fabric : Fabric.values()) {
            against(other, fabric, "read", READS);
            against(other, fabric, "write", WRITES);
            against(other, fabric, "one", ONE_READ);
        }
    }

    private void against(Testbed other, Fabric fabric, String suffix, Load load) throws IOException {
        String name = (fabric == Fabric.RDMA ? "verbs-" : "tcp-") + suffix;
        if (!wanted.test(name)) {
            return;
        }
        Storage storage = fabric == Fabric.RDMA ? new Storage.Null() : new Storage.Memory();
        try (TargetProcess theirs = TargetProcess.nvmf4j(other, fabric, storage);
                TargetProcess ours = TargetProcess.nvmf4j(testbed, fabric, storage);
                LoadGenerators theirHosts = new LoadGenerators(other, fabric);
                LoadGenerators ourHosts = new LoadGenerators(testbed, fabric)) {
            fill(storage, theirs, ours);
            theirHosts.warmUp(theirs, load);
            ourHosts.warmUp(ours, load);
            measure(new Comparison(name, load.pattern() + ", 4 KiB, depth " + load.depth(), IOPS)
                    .with(
                            "the other build",
                            () -> theirHosts.nvmf4j(theirs, load).iops())
                    .with("this build", () -> ourHosts.nvmf4j(ours, load).iops()));
        }
    }

    private void smallIo(String name, String title, Fabric fabric, Storage storage) throws IOException {
        crossedRow(name + "-read", title + ", 4 KiB reads, depth 128", IOPS, READS, fabric, storage);
        crossedRow(name + "-write", title + ", 4 KiB writes, depth 128", IOPS, WRITES, fabric, storage);
        crossedRow(name + "-one", title + ", mean latency at depth 1", MICROSECONDS, ONE_READ, fabric, storage);
        row(name + "-tail", fabric, storage, (hosts, ours, spdk) -> {
            hosts.warmUp(ours, READS);
            measure(new Comparison(name + "-tail", title + ", p99.9 latency at depth 128", MICROSECONDS)
                    .with(SPDK_PAIR, () -> hosts.spdk(spdk, READS, true).p999Micros())
                    .with(OUR_PAIR, () -> hosts.nvmf4j(ours, READS).p999Micros()));
        });
    }

    private void crossedRow(String name, String title, Unit unit, Load load, Fabric fabric, Storage storage)
            throws IOException {
        row(name, fabric, storage, (hosts, ours, spdk) -> {
            Comparison comparison = pairs(hosts, name, title, unit, load, ours, spdk);
            if (crossed) {
                comparison
                        .with("SPDK on nvmf4j", () -> figure(unit, load).applyAsDouble(hosts.spdk(ours, load)))
                        .with("nvmf4j on SPDK", () -> figure(unit, load).applyAsDouble(hosts.nvmf4j(spdk, load)));
            }
            if (crossed && fabric == Fabric.RDMA && load.equals(READS) && testbed.isOneMachine()) {
                comparison.with("the stand-in alone", hosts::ceilingIops);
            }
            measure(comparison);
        });
    }

    private Comparison pairs(
            LoadGenerators hosts,
            String name,
            String title,
            Unit unit,
            Load load,
            TargetProcess ours,
            TargetProcess spdk)
            throws IOException {
        hosts.warmUp(ours, load);
        return new Comparison(name, title, unit)
                .with(SPDK_PAIR, () -> figure(unit, load).applyAsDouble(hosts.spdk(spdk, load)))
                .with(OUR_PAIR, () -> figure(unit, load).applyAsDouble(hosts.nvmf4j(ours, load)));
    }

    private static ToDoubleFunction<Sample> figure(Unit unit, Load load) {
        return switch (unit) {
            case IOPS -> Sample::iops;
            case GIB_PER_SECOND -> sample -> sample.iops() * load.blockBytes() / (1 << 30);
            // The two tools measure latency between different points, so derive it from the rate, which both count
            // alike.
            case MICROSECONDS -> sample -> 1e6 * load.depth() / sample.iops();
        };
    }

    private void file(String name, String title, Path directory, boolean withFio) throws IOException {
        if (!wanted.test(name)) {
            return;
        }
        Path file =
                directory.resolve("nvmf4j-benchmark-" + ProcessHandle.current().pid() + ".img");
        testbed.target()
                .run("mkdir -p " + Shell.quote(directory) + " && dd if=/dev/urandom of=" + Shell.quote(file)
                        + " bs=1M count=" + Storage.SIZE_MIB + " conv=fsync");
        file.toFile().deleteOnExit();
        try {
            row(name, Fabric.TCP, new Storage.File(file), (hosts, ours, spdk) -> {
                Comparison comparison = pairs(hosts, name, title, IOPS, READS, ours, spdk);
                measure(
                        withFio
                                ? comparison.with("fio on the file itself", () -> hosts.fioIops(file, READS))
                                : comparison);
            });
        } finally {
            testbed.target().run("rm -f " + Shell.quote(file));
        }
    }

    private void apis(LoadGenerators hosts, String name, String title, Unit unit, Load load, TargetProcess ours)
            throws IOException {
        Comparison comparison = new Comparison(name, title, unit);
        for (String api : List.of("polled", "blocking", "async")) {
            hosts.warmUp(ours, load, "--api " + api);
            comparison.with(
                    "nvmf4j, " + api,
                    () -> figure(unit, load)
                            .applyAsDouble(hosts.nvmf4j(ours, load, "--api " + api, testbed.seconds())));
        }
        measure(comparison);
    }

    private void manyHosts(LoadGenerators hosts, TargetProcess ours) throws IOException {
        Comparison comparison = new Comparison("tcp-640", "TCP, many controllers at depth 32", IOPS);
        for (int count : List.of(64, 640)) {
            comparison.with(
                    "nvmf4j, " + count + " controllers",
                    () -> hosts.nvmf4j(ours, Load.small("randread", 32), "--connections " + count, testbed.seconds())
                            .iops());
        }
        measure(comparison);
    }

    private void scraped() throws IOException {
        int port = TargetProcess.newPort();
        try (TargetProcess ours =
                        TargetProcess.nvmf4j(testbed, Fabric.RDMA, new Storage.Null(), "--metrics 127.0.0.1:" + port);
                LoadGenerators hosts = new LoadGenerators(testbed, Fabric.RDMA)) {
            MetricsScraper scraper = new MetricsScraper(port);
            hosts.warmUp(ours, READS);
            ours.whileRunning(() -> scraper.during(() -> hosts.nvmf4j(ours, READS)));
            measure(new Comparison("verbs-scraped", "Verbs stand-in, 4 KiB reads, depth 128", IOPS)
                    .with("nvmf4j, not scraped", () -> hosts.nvmf4j(ours, READS).iops())
                    .with(
                            "nvmf4j, scraped each second",
                            () -> ours.whileRunning(() -> scraper.during(() -> hosts.nvmf4j(ours, READS)))
                                    .iops()));
        }
    }

    private void softRoce() throws IOException {
        String output = testbed.host()
                .run("LIMIT_S=1700 " + Shell.quote(testbed.checkout().resolve("interop-tests/lab")) + " "
                        + Shell.quote(testbed.checkout().resolve("benchmarks/softroce")) + " " + rounds + " "
                        + 3 * testbed.seconds() + " " + testbed.commandLoop());
        Comparison comparison = new Comparison("softroce", "SoftRoCE in an emulated guest, depth 32", IOPS);
        output.lines()
                .filter(line -> line.startsWith("result "))
                .map(line -> line.split(" ", -1))
                .forEach(words -> comparison.record(
                        words[1].replace("-", " on ").toLowerCase(Locale.ROOT), Double.parseDouble(words[2])));
        report.add(comparison);
    }

    private void measure(Comparison comparison) throws IOException {
        report.add(comparison.measure(rounds));
    }

    /** Runs a row on new targets and hosts. */
    private void row(String name, Fabric fabric, Storage storage, Rows rows) throws IOException {
        if (!wanted.test(name)) {
            return;
        }
        try (TargetProcess ours = TargetProcess.nvmf4j(testbed, fabric, storage);
                TargetProcess spdk = TargetProcess.spdk(testbed, fabric, storage);
                LoadGenerators hosts = new LoadGenerators(testbed, fabric)) {
            fill(storage, ours, spdk);
            rows.run(hosts, ours, spdk);
        }
    }

    /** Writes to every block of a memory disk. Unwritten memory is one shared page of zeroes, and too quick to read. */
    private void fill(Storage storage, TargetProcess... targets) throws IOException {
        if (storage instanceof Storage.Memory) {
            for (TargetProcess target : targets) {
                target.whileRunning(() -> testbed.host()
                        .run("head -c " + Storage.SIZE_MIB + "M /dev/zero | tr '\\0' x | NVMF4J_NO_BUILD=1 "
                                + testbed.nvmf4j() + " copy - " + target.uri()));
            }
        }
    }
}
