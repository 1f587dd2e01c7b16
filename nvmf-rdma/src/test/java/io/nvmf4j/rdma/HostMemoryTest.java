package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.transport.HostSession;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.proto.Opcode;
import io.nvmf4j.proto.Status;
import io.nvmf4j.proto.Wire;
import io.nvmf4j.rdma.sim.DeviceProfile;
import io.nvmf4j.rdma.verbs.ProtectionDomain;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a target may do with the memory that a host registers. */
class HostMemoryTest {
    private Rig rig;

    @AfterEach
    void nothingLeaks() {
        rig.closeAndCheck();
    }

    @OnEveryDevice
    void aTargetsWriteToReadOnlyMemoryFailsAndChangesNothing(DeviceProfile profile) throws IOException {
        rig = new Rig(profile.limits().iwarp() ? DeviceProfile.MILD_IWARP : DeviceProfile.MILD_ROCE, profile, 1);
        TestHost host = rig.dial(rig.session(), 1, 4);
        rig.platform.settle();
        assertThat(rig.call(() -> host.session.registerReadOnly(host.buffers))).isCompleted();
        host.submit(0, Opcode.WRITE, Rig.BUFFER_BYTES);
        assertThat(host.statuses).containsExactly(Status.SUCCESS);

        host.buffers.segment().fill((byte) 0);
        host.submit(0, Opcode.READ, Rig.BUFFER_BYTES);
        rig.platform.pass(Duration.ofSeconds(1));
        assertThat(host.statuses).hasSize(1);
        assertThat(host.drained).isTrue();
        assertThat(host.buffers.segment().toArray(Wire.U8)).containsOnly(0);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void dataBuffersHaveRelaxedOrderingUnlessItIsOff(boolean relaxed) throws IOException {
        rig = new Rig(DeviceProfile.MLX5);
        InetSocketAddress target = rig.listen(Rig.TARGET, 4420).address();
        var settings = new HostSession.Settings(target, null, -1, false, false, new RdmaSettings(null, relaxed, true));
        rig.sessions.add(rig.hostTransport.openSession(rig.platform, rig.control, settings));
        TestHost host = rig.connect(rig.sessions.getLast(), 1, 4);
        assertThat(rig.hostDevice.registrations())
                .hasSize(2)
                .allSatisfy(keys -> assertThat((keys.access & ProtectionDomain.RELAXED_ORDERING) != 0)
                        .isEqualTo(relaxed && keys.region == host.buffers));
    }
}
