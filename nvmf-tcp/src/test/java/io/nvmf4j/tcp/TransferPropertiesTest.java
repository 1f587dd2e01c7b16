package io.nvmf4j.tcp;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.fabrics.TcpPdu;
import io.nvmf4j.tcp.sim.SimLink;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.ShrinkingMode;
import net.jqwik.api.constraints.IntRange;

/** The host's side against the target's, over a network that splits, delays and damages the stream. */
class TransferPropertiesTest {
    private static final int[] FRAGMENTS = {0, 200, 5000, 100_000};
    private static final int[] BUFFERS = {300, 4096, 70_000, 1 << 20};

    @Property(seed = "1", tries = 60, shrinking = ShrinkingMode.OFF)
    void everyCommandMovesItsDataHoweverTheStreamIsSplit(
            @ForAll long seed, @ForAll @IntRange(min = 1, max = 5) int connections, @ForAll boolean flowControl)
            throws IOException {
        for (int digests = 0; digests < 4; digests++) {
            try (Rig rig = rough(seed)) {
                List<TestHost> hosts = new ArrayList<>();
                for (int i = 0; i < connections; i++) {
                    hosts.add(rig.connect(digests, 2 + rig.random.nextInt(16), flowControl));
                }
                hosts.forEach(host -> host.submitRandom(rig.random, 20));
                rig.settle();
                for (TestHost host : hosts) {
                    assertThat(host.reason).isNull();
                    assertThat(host.statuses()).hasSize(20).containsOnly(Status.SUCCESS);
                }
            }
        }
    }

    /** The test host and target fail by themselves if wrong data is passed off as good. */
    @Property(seed = "2", tries = 600, shrinking = ShrinkingMode.OFF)
    void aFlippedBitIsAlwaysNoticedWithDigestsOn(@ForAll long seed, @ForAll boolean toHost, @ForAll boolean early)
            throws IOException {
        long streamBytes;
        try (Rig rig = rough(seed)) {
            TestHost host = rig.connect(TcpPdu.HEADER_DIGEST | TcpPdu.DATA_DIGEST, 5, early);
            SimLink link = rig.network.links().getFirst();
            streamBytes = -(toHost ? link.toHost() : link.toTarget()).writtenBytes();
            host.submitRandom(rig.random, 3);
            rig.settle();
            streamBytes += (toHost ? link.toHost() : link.toTarget()).writtenBytes();
        }
        try (Rig rig = rough(seed)) {
            TestHost host = rig.connect(TcpPdu.HEADER_DIGEST | TcpPdu.DATA_DIGEST, 5, early);
            SimLink link = rig.network.links().getFirst();
            host.submitRandom(rig.random, 3);
            // Headers are a small part of the stream, so half of the runs aim at the first ones.
            long bit = rig.random.nextLong(8 * (early ? Math.min(streamBytes, 80) : streamBytes));
            (toHost ? link.toHost() : link.toTarget()).flipBit(bit);
            rig.settle();
            if (host.drained) {
                assertThat(host.reason).isNotNull();
            } else {
                assertThat(host.statuses())
                        .containsExactlyInAnyOrder(Status.SUCCESS, Status.SUCCESS, Status.TRANSIENT_TRANSPORT_ERROR);
            }
        }
    }

    @Property(seed = "3", tries = 150, shrinking = ShrinkingMode.OFF)
    void bothEndsDrainWheneverAndHoweverTheConnectionEnds(
            @ForAll long seed, @ForAll @IntRange(max = 3) int digests, @ForAll @IntRange(max = 3) int cause)
            throws IOException {
        try (Rig rig = rough(seed)) {
            TestHost host = rig.connect(digests, 9, true);
            TestTarget.Served served = rig.target.queues.getFirst();
            host.submitRandom(rig.random, 30);
            for (int steps = rig.random.nextInt(50); steps > 0; steps--) {
                rig.step();
            }
            switch (cause) {
                case 0 -> rig.network.links().getFirst().cut();
                case 1 -> host.queue.disconnect();
                case 2 -> served.queue.disconnect();
                default -> assertThat(host.session.close()).isCompleted();
            }
            rig.settle();
            assertThat(host.drained).isTrue();
            assertThat(served.drained).isTrue();
            assertThat(served.broken).isFalse();
            assertThat(host.reason == null).isEqualTo(cause == 1);
            assertThat(served.reason == null).isEqualTo(cause == 2);
        }
    }

    private static Rig rough(long seed) throws IOException {
        Rig rig = Rig.simulated(seed);
        rig.network
                .fragmentBytes(FRAGMENTS[rig.random.nextInt(1000) % FRAGMENTS.length])
                .bufferBytes(BUFFERS[rig.random.nextInt(1000) % BUFFERS.length]);
        return rig;
    }
}
