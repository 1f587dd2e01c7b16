package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.rdma.sim.DeviceProfile;
import java.io.IOException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What a host's queues ask of the device, and what they pin. */
class HostQueueSizesTest {
    private Rig rig;

    @AfterEach
    void nothingLeaks() {
        rig.closeAndCheck();
    }

    @ParameterizedTest(name = "{0} SGEs in a send")
    @CsvSource({"6, 1", "1, 0"})
    void aDeviceThatReportsOneSgeSendsDataInCapsulesIfItCan(int sendSges, int inCapsule) throws IOException {
        rig = new Rig(DeviceProfile.MILD_IWARP, DeviceProfile.ERDMA.withSges(sendSges, 1), 1);
        TestHost host = rig.connect(4);
        host.submit(0, Opcode.WRITE, 512);
        assertThat(host.statuses).containsExactly(Status.SUCCESS);
        assertThat(rig.target().inCapsule).isEqualTo(inCapsule);
    }

    @OnEveryDevice
    void theDriverPinsNoMoreThanThePriceOfAQueue(DeviceProfile profile) throws IOException {
        rig = new Rig(profile);
        for (int entries : new int[] {2, 32, 100, 128}) {
            HostSession session = rig.session();
            TestHost host = rig.dial(session, 1, entries);
            rig.platform.settle();
            assertThat(host.connected).isCompleted();
            assertThat(rig.hostMachine.memlock.pinnedBytes())
                    .isPositive()
                    .isLessThanOrEqualTo(rig.hostTransport.pinnedBytesPerHostQueue(entries, rig.budget));
            assertThat(rig.call(session::close)).isCompleted();
            rig.platform.pass(Rig.TIMEOUT);
        }
    }

    @Test
    void manyQueuesOnOneReactorStillShareAFewCompletionQueues() throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        HostSession session = rig.session();
        for (int queueId = 1; queueId <= 32; queueId++) {
            rig.connect(session, queueId, 4);
        }
        assertThat(rig.hostDevice.completionQueues()).hasSizeLessThanOrEqualTo(6);
    }
}
