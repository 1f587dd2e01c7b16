package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.sim.SimId;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A host comes back with the queue-pair numbers of connections that the target still has. */
class StaleConnectionTest {
    private static final int STALE = 8;

    private final Rig rig = new Rig(DeviceProfile.MLX5);
    private List<SimId> remembered;

    @BeforeEach
    void vanishWithoutTheTargetNoticing() throws IOException {
        HostSession old = rig.session();
        for (int queueId = 0; queueId < STALE; queueId++) {
            rig.connect(old, queueId, 4);
        }
        remembered =
                rig.targetDevice.ids().stream().filter(SimId::isEstablished).toList();
        remembered.forEach(id -> id.holdEvents(true));
        assertThat(rig.call(old::close)).isCompleted();
        rig.platform.pass(Duration.ofSeconds(1));
        assertThat(rig.hostDevice.queuePairs()).isEmpty();
    }

    @AfterEach
    void nothingLeaks() {
        remembered.forEach(id -> id.holdEvents(false));
        rig.closeAndCheck();
    }

    @Test
    void theHostMovesPastEveryOldNumberAndThenFreesThem() throws IOException {
        long before = rig.hostDevice.calls.count("rdma_connect");
        TestHost host = rig.dial(rig.session(), 0, 4);
        rig.platform.pass(Duration.ofMillis(10 * STALE));
        assertThat(host.connected).isCompleted();
        assertThat(rig.hostDevice.calls.count("rdma_connect") - before).isEqualTo(STALE + 1);
        assertThat(rig.hostDevice.queuePairs()).hasSize(1);
    }

    @Test
    void aTargetThatIsSilentAfterItsRefusalsIsReportedAsSilent() throws IOException {
        long before = rig.hostDevice.calls.count("rdma_connect");
        rig.platform.pause(rig.targetReactor, true);
        assertThat(rig.failureOf(rig.session(), 4)).contains("timed out", "waiting for the target to accept");
        assertThat(rig.hostDevice.calls.count("rdma_connect") - before).isEqualTo(STALE + 1);
        rig.platform.pause(rig.targetReactor, false);
        rig.platform.pass(Duration.ofSeconds(1));
    }

    @Test
    void withNoMemoryToSpareItTriesUntilTheDeadline() throws IOException {
        long taken = rig.budget.availableBytes() - (768 << 10);
        rig.budget.reserve(taken, "the test");
        assertThat(rig.failureOf(rig.session(), 4)).contains("mistaking the connection for an earlier one");

        TestHost host = rig.dial(rig.session(), 0, 4);
        rig.platform.pass(Rig.TIMEOUT.dividedBy(2));
        assertThat(rig.hostDevice.queuePairs()).hasSizeLessThan(2);
        remembered.forEach(id -> id.holdEvents(false));
        rig.platform.pass(Duration.ofSeconds(1));
        assertThat(host.connected).isCompleted();
        rig.budget.release(taken);
    }
}
