package io.nvmf4j.rdma;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.proto.Opcode;
import io.nvmf4j.rdma.sim.DeviceProfile;
import java.io.IOException;
import org.junit.jupiter.api.Test;

/** The simulated device does catch the mistakes that other tests rely on it to catch. */
class StrictDeviceTest {
    @Test
    void aControlCallOnAReactorFailsTheTest() {
        Rig rig = new Rig(DeviceProfile.MLX5);
        rig.control.execute(() -> {
            try {
                rig.targetDevice.allocateDomain();
            } catch (IOException e) {
                throw new IllegalStateException(e);
            }
        });

        assertThatThrownBy(rig.platform::settle).hasMessageContaining("a reactor called ibv_alloc_pd");
    }

    @Test
    void aDestroyThatRacesWithAPollFailsTheTest() throws IOException {
        Rig rig = new Rig(DeviceProfile.CXGB4);
        rig.connect(4).submit(0, Opcode.FLUSH, 0);

        assertThatThrownBy(rig.hostPair()::close).hasMessageContaining("destroyed while a reactor polled");
    }

    @Test
    void theKernelRefusesMemoryThatTheBudgetAllowed() throws IOException {
        Rig rig = new Rig(DeviceProfile.MLX5);
        rig.hostMachine.memlock.limitBytes(16 << 10);

        assertThat(rig.failureOf(rig.session(), 32)).contains("host0");
        assertThat(rig.hostMachine.memlock.refusals()).isOne();
        rig.closeAndCheck();
    }
}
