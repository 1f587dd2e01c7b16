package io.nvmf4j.cli.perf;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.backends.memory.MemoryBackend;
import io.nvmf4j.backends.testkit.ArrayBackend;
import io.nvmf4j.cli.Cli;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PerfTest {
    private static Cli perf(Backend backend, String flags) throws IOException {
        try (Target target = Cli.target(backend)) {
            List<Object> args = new ArrayList<>(List.of("perf", target.devices().getFirst()));
            args.addAll(List.of((flags.contains("--time") ? flags : flags + " --time 0.2 --warmup 0").split(" ", -1)));
            return Cli.of(args.toArray());
        }
    }

    @ParameterizedTest
    @CsvSource({
        "polled, randrw, --queues 2",
        "polled, randrw, --connections 3 --queues 2 --threads 2",
        "polled, randrw, --connections 3",
        "polled, read, --bs 256k",
        "polled, write, --bs 12k",
        "blocking, randrw, --queues 2",
        "blocking, randread, --connections 2",
        "async, randrw, --queues 2",
        "async, randwrite, --connections 2"
    })
    void verifiesEveryReadAndEveryWrittenBlock(String api, String pattern, String shape) throws IOException {
        ArrayBackend disk = new ArrayBackend(new byte[4 << 20]);
        Cli cli = perf(disk, "--verify --overwrite --json --depth 4 --api " + api + " --rw " + pattern + " " + shape)
                .succeeds();
        assertThat(cli.json()).containsEntry("/errors", "0").containsEntry("/api", api);
        assertThat(cli.number("/verified")).isGreaterThan(cli.number("/reads"));
        assertThat(disk.blocksRead()).isEqualTo(disk.blocksWritten());
        assertThat(disk.dirty()).isFalse();
    }

    @ParameterizedTest
    @ValueSource(strings = {"polled", "blocking", "async"})
    void theFiguresAgreeAndIncludeTheStoragesTime(String api) throws IOException {
        ArrayBackend slow = new ArrayBackend(new byte[1 << 20]) {
            @Override
            public synchronized void read(long offsetBytes, MemorySegment into) {
                for (long start = System.nanoTime(); System.nanoTime() - start < 2_000_000; ) {
                    LockSupport.parkNanos(500_000);
                }
            }
        };
        Cli cli = perf(slow, "--json --depth 2 --time 0.2 --warmup 0.05 --api " + api)
                .succeeds();
        assertThat(slow.blocksWritten().cardinality()).isZero();
        assertThat(cli.number("/seconds")).isGreaterThanOrEqualTo(0.2);
        assertThat(cli.number("/iops")).isCloseTo(cli.number("/reads") / cli.number("/seconds"), withinPercentage(1));
        assertThat(cli.number("/bytes_per_second")).isCloseTo(cli.number("/iops") * 4096, withinPercentage(1));
        assertThat(cli.number("/latency_us/mean")).isBetween(2000.0, cli.number("/latency_us/max"));
        assertThat(List.of("p50", "p99", "p999", "max").stream().map(name -> cli.number("/latency_us/" + name)))
                .isSorted()
                .allMatch(micros -> micros >= 2000);
    }

    @ParameterizedTest
    @ValueSource(strings = {"polled", "blocking", "async"})
    void oneWrongBitIsAFailure(String api) throws IOException {
        ArrayBackend rotten = new ArrayBackend(new byte[1 << 20]) {
            @Override
            public synchronized void read(long offsetBytes, MemorySegment into) throws IOException {
                super.read(offsetBytes, into);
                into.set(JAVA_BYTE, 4095, (byte) (into.get(JAVA_BYTE, 4095) ^ 1));
            }
        };
        Cli cli = perf(rotten, "--rw randrw --verify --overwrite --json --api " + api)
                .fails(1, "last written");
        assertThat(cli.number("/mismatches")).isPositive().isEqualTo(cli.number("/errors"));
        assertThat(cli.number("/verified")).isZero();
    }

    @Test
    void droppedWritesAreAFailure() throws IOException {
        perf(Backends.nullDevice(1 << 20), "--rw write --verify --overwrite").fails(1, "last written");
    }

    @ParameterizedTest
    @ValueSource(strings = {"polled", "blocking", "async"})
    void anErrorEndsTheRun(String api) throws IOException {
        ArrayBackend broken = new ArrayBackend(new byte[1 << 20]) {
            @Override
            public synchronized void read(long offsetBytes, MemorySegment into) throws IOException {
                throw new IOException("unreadable");
            }
        };
        Cli cli = perf(broken, "--json --time 3600 --api " + api).fails(1, "read of 4096 bytes");
        assertThat(cli.number("/errors")).isPositive();
        assertThat(cli.number("/iops")).isZero();
    }

    @Test
    void aWorkloadMustSuitTheDevice() throws IOException {
        perf(Backends.memory(1 << 20), "--bs 6k").fails(2, "block size");
        perf(Backends.memory(1 << 20), "--bs 2M").fails(2, "at most");
        perf(Backends.memory(8192), "--verify --overwrite").fails(2, "--depth");
        perf(new MemoryBackend(8192, 4096, true), "--rw write --overwrite").fails(1, "read-only");
    }

    @Test
    void reportsTheQueuesThatItUsed() throws IOException {
        Subsystem subsystem = Subsystem.builder(Cli.NQN)
                .namespace(Backends.memory(1 << 20))
                .maxIoQueues(2)
                .build();
        try (Target target = Target.builder()
                .listen(URI.create("nvme+tcp://127.0.0.1:0"))
                .subsystem(subsystem)
                .start()) {
            String flags = "perf " + target.devices().getFirst() + " --time 0.05 --warmup 0 --depth 3 --queues 4";
            Cli cli = Cli.of((Object[]) (flags + " --api async --json").split(" ", -1));
            assertThat(cli.succeeds().json()).containsEntry("/queues", "2").containsEntry("/in_flight", "12");
            assertThat(Cli.of((Object[]) (flags + " --api blocking").split(" ", -1))
                            .succeeds()
                            .out())
                    .contains("12 in flight on 2 queues");
            Cli.of((Object[]) flags.split(" ", -1)).fails(1, "granted");
        }
    }

    @Test
    void printsForPeople() throws IOException {
        assertThat(perf(Backends.memory(1 << 20), "--rw read").succeeds().out())
                .contains("read, 4 KiB, depth 32, 1 queue, 1 connection, polled API", "IOPS", "p99.9", "errors      0");
    }
}
