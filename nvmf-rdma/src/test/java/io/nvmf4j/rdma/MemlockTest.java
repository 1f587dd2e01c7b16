package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.rdma.sim.DeviceProfile;
import java.io.IOException;

/** The transport's budget against the simulated kernel's count of pinned pages, which shares no arithmetic with it. */
class MemlockTest {
    @OnEveryDevice
    void theBudgetCountsAtLeastWhatTheKernelPins(DeviceProfile device) throws IOException {
        for (int pageBytes : new int[] {4096, 65536}) {
            for (int entries : new int[] {2, 32, 127, 128, 256}) {
                // One end at a time, so that what one overpays cannot hide what the other owes.
                DeviceProfile free = device.iwarp() ? DeviceProfile.MILD_IWARP : DeviceProfile.MILD_ROCE;
                check(new Rig(device, free, 1, pageBytes), entries);
                check(new Rig(free, device, 1, pageBytes), entries);
            }
        }
    }

    private static void check(Rig rig, int entries) throws IOException {
        rig.mostEntries = entries;
        long before = rig.budget.availableBytes();
        HostSession session = rig.session();
        for (int queueId = 0; queueId < 3; queueId++) {
            rig.connect(session, queueId, entries);
            assertThat(rig.targetMachine.memlock.pinnedBytes() + rig.hostMachine.memlock.pinnedBytes())
                    .as("%d queues of %d entries, in pages of %d", queueId + 1, entries, rig.budget.pageBytes())
                    .isPositive()
                    .isLessThanOrEqualTo(before - rig.budget.availableBytes());
        }
        rig.closeAndCheck();
    }
}
