package io.nvmf4j.target.internal.fabrics;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.admin.Admin;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.target.testing.FakeHost;
import io.nvmf4j.target.testing.FakeQueue;
import io.nvmf4j.target.testing.OnBench;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Who gets queues when memory or the limit leaves too few for all. */
class AdmissionTest extends OnBench {
    private int addresses;

    private String newAddress() {
        return "127.0." + ++addresses / 250 + "." + (2 + addresses % 250);
    }

    private FakeHost newHost() {
        FakeHost host = host();
        host.address = newAddress();
        host.hostNqn = FakeHost.NQN + addresses;
        return host;
    }

    private static int grant(FakeHost host, int wanted) {
        return Admin.decodeQueueCount((int) host.setFeature(Admin.FEATURE_QUEUE_COUNT, Admin.encodeQueueCount(wanted))
                .result());
    }

    private String lastRefusal() {
        return bench.status().listeners().getFirst().lastRefusal().orElseThrow();
    }

    @ParameterizedTest
    @CsvSource({"128, 16384, a heap of 128 MiB, -Xmx", "128, 512, 512 MiB of memory, MemoryMax"})
    void queuesAreGrantedAndRefusedByTheMemoryThatThereIs(long heapMiB, long totalMiB, String cause, String remedy)
            throws IOException {
        bench.memory = new MemoryLimits(heapMiB << 20, totalMiB << 20);
        bench.serve(disk);

        List<Integer> granted = IntStream.range(0, 24)
                .mapToObj(_ -> grant(newHost().enable(), 64))
                .toList();
        long admitted = IntStream.range(0, 1000)
                .takeWhile(_ -> FakeQueue.open(bench, newAddress(), 1, 0, 32) != null)
                .count();

        assertThat(granted).startsWith(64).anyMatch(count -> count < 64);
        assertThat(admitted).isLessThan(500);
        assertThat(lastRefusal()).contains(cause, remedy);
    }

    @Test
    void oneHostCannotTakeEveryQueueThroughSeveralAddresses() throws IOException {
        bench.maxQueues = 32;
        bench.serve(disk);
        int status = 0;
        for (int i = 0; i < 15; i++) {
            FakeHost greedy = host();
            greedy.address = newAddress();
            status = greedy.connectAdmin().status();
        }

        assertThat(Status.code(status)).isEqualTo(Status.CONNECT_CONTROLLER_BUSY);
        assertThat(lastRefusal()).contains("28 queues that one host may have");
        assertThat(newHost().ready().flush().status()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"0, false", "1, false", "0, true"})
    void idleConnectionsAreEvictedForAHost(int queueId, boolean discovers) throws IOException {
        bench.maxQueues = 32;
        bench.serve(disk);
        FakeHost early = newHost().ready();
        List<FakeQueue> idle = new ArrayList<>();
        for (FakeQueue queue; (queue = FakeQueue.open(bench, newAddress(), 1, queueId, 32)) != null; ) {
            idle.add(queue);
            if (discovers) {
                FakeHost stranger = newHost();
                stranger.subsystem = Nqn.DISCOVERY;
                stranger.connect(queue, 0, 32).result();
            }
        }
        bench.elapse(Duration.ofSeconds(6));

        assertThat(newHost().ready().flush().status()).isZero();
        assertThat(early.flush().status()).isZero();
        assertThat(idle.getFirst().destroyed).isTrue();
        assertThat(idle.getLast().destroyed).isFalse();
    }
}
