package io.nvmf4j.target.internal.queue;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Command;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.nvm.Io;
import io.nvmf4j.target.testing.Disk;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue.Call;
import io.nvmf4j.target.testing.OnBench;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * What a healthy host gets done beside slow hosts and hung storage. Time is the bench's, and passes in steps. On RDMA the
 * one reactor has a pool of 4 MiB for transfers of up to 128 KiB, in the proportions of a real one.
 */
class FairnessTest extends OnBench {
    private static final int LARGE = 256;
    private static final int SMALL = 8;
    private static final int DEPTH = 16;
    private static final Duration STEP = Duration.ofMillis(100);

    /** A slow host takes this many steps for each transfer, as 1 MiB does at 1 MB/s. */
    private static final int STEPS_PER_SLOW_TRANSFER = 10;

    private final List<Load> loads = new ArrayList<>();
    private int namespaces = 2;

    /** A host that keeps {@link #DEPTH} commands outstanding. */
    private final class Load {
        final FakeHost host;
        final int nsid;
        final List<Call> calls = new ArrayList<>();
        final int opcode;
        final byte[] data;
        boolean healthy;
        boolean slow;
        int steps;
        int completed;

        Load(FakeHost host, int nsid, int opcode, int blocks) {
            this.host = host;
            this.nsid = nsid;
            this.opcode = opcode;
            this.data = new byte[blocks * Disk.BLOCK];
            host.io.silent = true;
            loads.add(this);
        }

        void step() {
            if (healthy || slow && host.io.isTransferring() && ++steps % STEPS_PER_SLOW_TRANSFER == 0) {
                host.io.finishTransfers(healthy ? DEPTH : 1);
                bench.settle();
            }
            completed += (int) calls.stream()
                    .filter(call -> call.isAnswered() && call.status() == 0)
                    .count();
            calls.removeIf(Call::isAnswered);
            while (calls.size() < DEPTH && !host.io.disconnected) {
                calls.add(
                        host.io.post(Io.blocks(new Command(), opcode, nsid, 0, data.length / Disk.BLOCK, false), data));
            }
            bench.settle();
        }
    }

    private void serve(boolean rdma) throws IOException {
        bench.pinsMemory = rdma;
        bench.reactorCount = 1;
        bench.transferBytes = LARGE * Disk.BLOCK;
        bench.lockedBytes = (18L << 20) * 8 / 7 + 8;
        bench.bytesPerEntry = 1;
        bench.serve(Stream.concat(
                        Stream.of(disk), IntStream.range(1, namespaces).mapToObj(i -> new Disk("disk " + i)))
                .toArray(Disk[]::new));
    }

    @AfterEach
    void leave() {
        loads.forEach(load -> load.host.admin.drop(false));
    }

    private Load healthy(int nsid, int opcode, int blocks) {
        Load load = new Load(host().ready(), nsid, opcode, blocks);
        load.healthy = true;
        return load;
    }

    private List<Load> stopped(int count, int opcode) {
        return IntStream.range(0, count)
                .mapToObj(i -> new Load(host().ready(), 1 + i % namespaces, opcode, LARGE))
                .toList();
    }

    /** Returns how many commands the host completed. */
    private int run(int count, Load watched) {
        int before = watched.completed;
        for (int i = 0; i < count; i++) {
            loads.forEach(Load::step);
            bench.elapse(STEP);
        }
        return watched.completed - before;
    }

    private int rateAlone(Load load) {
        run(2, load);
        int rate = run(4, load) / 4;
        assertThat(rate).isGreaterThanOrEqualTo(DEPTH / 2);
        return rate;
    }

    @ParameterizedTest
    @CsvSource({
        "false, 20, 2, 8", "false, 100, 2, 256", "false, 100, 1, 256",
        "true, 4, 2, 8", "true, 100, 2, 256", "true, 100, 1, 256"
    })
    void hostsThatMoveNoDataLeaveAHealthyOneHalfItsRate(boolean rdma, int count, int opcode, int blocks)
            throws IOException {
        serve(rdma);
        Load healthy = healthy(1, opcode, blocks);
        int rate = rateAlone(healthy);

        stopped(count, opcode);

        assertThat(run(30, healthy)).isGreaterThanOrEqualTo(30 * rate / 2);
        assertThat(healthy.host.io.disconnected).isFalse();
    }

    @Test
    void spreadingOverNamespacesGetsStoppedHostsNoMoreBuffers() throws IOException {
        namespaces = 6;
        serve(true);
        Load healthy = healthy(1, Opcode.READ, LARGE);
        int rate = rateAlone(healthy);

        stopped(100, Opcode.READ);

        assertThat(run(30, healthy)).isGreaterThanOrEqualTo(30 * rate / 2);
    }

    @ParameterizedTest
    @CsvSource({"false, 20, 8", "false, 60, 256", "true, 3, 8", "true, 60, 256"})
    void slowReadersStayConnectedAndLeaveAHealthyHostHalfItsRate(boolean rdma, int count, int blocks)
            throws IOException {
        serve(rdma);
        Load healthy = healthy(1, Opcode.READ, blocks);
        int rate = rateAlone(healthy);

        List<Load> slow = stopped(count, Opcode.READ);
        slow.forEach(load -> load.slow = true);

        assertThat(run(120, healthy)).isGreaterThanOrEqualTo(120 * rate / 2);
        assertThat(slow).noneMatch(load -> load.host.io.disconnected).allMatch(load -> load.completed > 0);
    }

    @ParameterizedTest
    @CsvSource({"false, 8", "false, 256", "true, 8", "true, 256"})
    void busyHostsThatAllStopAtOnceLeaveAHealthyOneHalfItsRate(boolean rdma, int blocks) throws IOException {
        serve(rdma);
        Load healthy = healthy(1, Opcode.READ, blocks);
        int rate = rateAlone(healthy);
        List<Load> others =
                Stream.generate(() -> healthy(1, Opcode.READ, LARGE)).limit(20).toList();
        run(5, healthy);

        others.forEach(load -> load.healthy = false);

        assertThat(run(60, healthy)).isGreaterThanOrEqualTo(60 * rate / 2);
        assertThat(healthy.host.io.disconnected).isFalse();
    }

    @ParameterizedTest
    @CsvSource({"false, 8, 2", "false, 256, 2", "true, 8, 2", "true, 256, 25"})
    void aHostThatConnectsAfterTheStoppedOnesIsServed(boolean rdma, int blocks, int withinSteps) throws IOException {
        serve(rdma);
        run(3, stopped(20, Opcode.READ).getFirst());

        Load healthy = healthy(1, Opcode.READ, blocks);

        assertThat(run(withinSteps, healthy)).isPositive();
        assertThat(run(10, healthy)).isGreaterThanOrEqualTo(10 * DEPTH / 4);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aStoppedHostThatKeepsNobodyWaitingStaysConnected(boolean rdma) throws IOException {
        serve(rdma);
        Load stopped = stopped(1, Opcode.READ).getFirst();
        run(50, healthy(1, Opcode.READ, SMALL));

        stopped.healthy = true;

        assertThat(run(2, stopped)).isPositive();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aHungNamespaceBlocksNoOtherOfTheSameHost(boolean rdma) throws IOException {
        bench.pinsMemory = rdma;
        bench.reactorCount = 1;
        bench.serve(disk, new Disk("healthy"));
        int blocks = bench.transferBytes / Disk.BLOCK;
        List<FakeHost> hosts = Stream.generate(() -> host().ready()).limit(6).toList();
        hosts.forEach(host -> host.read(1, 0, 1).result());
        disk.stalls = true;
        hosts.forEach(host -> IntStream.range(0, DEPTH).forEach(_ -> host.read(1, 0, blocks)));

        assertThat(hosts).allMatch(host -> host.read(2, 0, blocks).status() == 0);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void smallCommandsDoNotStarveALargeOne(int nsid) throws IOException {
        serve(true);
        IntStream.range(0, 20).forEach(_ -> healthy(1, Opcode.READ, LARGE / 8));
        Load large = healthy(nsid, Opcode.READ, LARGE);

        assertThat(run(10, large)).isGreaterThanOrEqualTo(5);
    }
}
