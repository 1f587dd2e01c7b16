package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.os.Errno;
import io.nvmf4j.core.transport.Acceptor;
import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.core.transport.TransportListener;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.target.RdmaTargetCosts;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** What a listener tells the target about a connection's device. */
class TargetCostsTest {
    private Rig rig;

    @AfterEach
    void close() {
        rig.closeAndCheck();
    }

    @OnEveryDevice
    void thePricesCoverWhatTheKernelCounts(DeviceProfile profile) throws IOException {
        rig = new Rig(profile);
        HostSession session = rig.session();
        for (int queues = 1; queues <= 20; queues++) {
            rig.connect(session, queues, Rig.MAX_ENTRIES);
            TargetCosts costs = rig.requests.getLast().device().costs();
            long poolBytes = rig.pool.sizeBytes();
            int inCapsuleBytes = rig.inCapsuleBytes();
            long priced = costs.ofReactor(poolBytes, inCapsuleBytes).pinnedBytes()
                    + queues
                            * costs.ofQueue(Rig.MAX_ENTRIES, poolBytes, inCapsuleBytes)
                                    .pinnedBytes();

            assertThat(rig.targetMachine.memlock.pinnedBytes()).isBetween(1L, priced);
        }
    }

    /** Queues are priced with an I/O reactor's pool, but admin queues are on the control reactor, whose pool is smaller. */
    @Test
    void aQueueCostsTheSameWhateverItsReactorsPool() {
        rig = new Rig(DeviceProfile.RXE);
        TargetCosts costs = costs(DeviceProfile.RXE);

        assertThat(costs.ofQueue(32, 128 << 10, 32 << 10)).isEqualTo(costs.ofQueue(32, 32 << 20, 32 << 10));
    }

    @Test
    void theScarcestObjectLimitsTheQueues() {
        rig = new Rig(DeviceProfile.MLX5);

        assertThat(costs(DeviceProfile.E810_ROCE).maxQueues()).isEqualTo(4092);
        assertThat(costs(DeviceProfile.MLX5.withRegions(100)).maxQueues()).isEqualTo(100);
        assertThat(costs(DeviceProfile.E810_IWARP.withRegions(100)).maxQueues()).isEqualTo(25);
        assertThat(costs(DeviceProfile.SIW.withObjects(1000, 9000, 50)).maxQueues())
                .isEqualTo(50);
        assertThat(costs(DeviceProfile.MLX5.withObjects(1000, 9000, 50)).maxQueues())
                .isEqualTo(1000);
        assertThat(DeviceProfile.ALL)
                .filteredOn(profile -> !costs(profile).takesInCapsuleData())
                .containsExactly(DeviceProfile.ERDMA);
    }

    @Test
    void onlyALackOfResourcesIsReportedAsAFullDevice() throws IOException {
        rig = new Rig(DeviceProfile.E810_ROCE);
        List<Acceptor.Request> full = new ArrayList<>();
        Acceptor acceptor = new Acceptor() {
            @Override
            public Decision admit(Request request) {
                return rig.admit(request);
            }

            @Override
            public void onDeviceFull(Request request) {
                full.add(request);
            }

            @Override
            public void onRejected(InetSocketAddress remote, String reason) {}

            @Override
            public void onListenerLost(String reason) {}
        };
        TransportListener.Settings settings = TransportListener.Settings.of(new InetSocketAddress(Rig.TARGET, 4420));
        rig.listeners.add(rig.targetTransport.listen(rig.platform, rig.control, settings, acceptor));
        HostSession session = rig.session();

        rig.targetDevice.failCalls("rdma_create_qp", Errno.EIO, 1);
        rig.failureOf(session, 4);
        rig.targetDevice.usedByOthers(4092, 0);
        assertThat(rig.failureOf(session, 4)).contains("no resources");
        assertThat(full).containsExactly(rig.requests.get(1));
    }

    private TargetCosts costs(DeviceProfile profile) {
        return new RdmaTargetCosts(profile.limits(), true, rig.budget);
    }
}
