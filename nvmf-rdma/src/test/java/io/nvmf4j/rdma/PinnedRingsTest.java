package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.rdma.sim.DeviceProfile;
import java.io.IOException;
import org.junit.jupiter.api.Test;

/** What the rings of a hardware device take from the memlock budget, and who is blamed when creation fails. */
class PinnedRingsTest {

    @Test
    void bothEndsPayForTheirRingsAndCompletionQueues() throws IOException {
        // What mlx5 allocates: a host's rings, a target's rings, and their completion queues at the least.
        long leastBytes = (16 + 32 + 8 + 64) << 10;

        assertThat(pinnedByAConnection(DeviceProfile.MLX5) - pinnedByAConnection(DeviceProfile.MILD_ROCE))
                .isGreaterThan(leastBytes);
    }

    @Test
    void aDeviceWithoutQueuePairsIsNotTakenForTheMemlockLimit() throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5, 1);
        HostSession session = rig.session();
        rig.hostDevice.failCalls("rdma_create_qp", Errno.ENOMEM, 1);

        assertThat(rig.failureOf(session, 4))
                .contains("host0", "the device has run out")
                .doesNotContain("memlock", "ulimit");
        rig.closeAndCheck();
    }

    private static long pinnedByAConnection(DeviceProfile profile) throws IOException {
        Rig rig = new Rig(profile, 1);
        long before = rig.budget.availableBytes();
        rig.connect(32);
        long pinned = before - rig.budget.availableBytes();
        rig.closeAndCheck();
        return pinned;
    }
}
