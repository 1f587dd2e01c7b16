package io.nvmf4j.interop.lab;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Linux's host against Linux's target. If this fails, the fault is in the lab and not in the product. */
@LabTest(Fabric.SOFT_ROCE)
class LinuxToLinuxTest {
    private static final long SIZE_BYTES = 4 << 20;

    @ParameterizedTest
    @ValueSource(strings = {Lab.ADDRESS, Lab.IPV6_ADDRESS})
    void dataReachesTheBackingFileAndComesBack(String address, Lab lab) {
        Nvmet target = lab.nvmet(lab.newEndpoint(address), SIZE_BYTES);
        assertThat(lab.output("nvme discover " + target.endpoint().nvmeOptions()))
                .contains(target.nqn());

        LinuxHost host = lab.connect(target.endpoint(), target.nqn());
        assertThat(lab.output("cat " + host.sysfsDirectory() + "/transport"))
                .isEqualTo(lab.fabric().transport());
        lab.output("""
                head -c %d /dev/urandom > input
                dd if=input of=%s bs=256k oflag=direct conv=fsync
                dd if=%2$s of=output bs=256k iflag=direct
                cmp input output
                cmp input %s
                """.formatted(SIZE_BYTES, host.device(), target.backingFile()));

        assertThat(lab.kernelLog().lines()).anyMatch(line -> line.contains("new ctrl") && line.contains(target.nqn()));
        assertThat(lab.kernelLog().errors()).isEmpty();
    }

    @Test
    void closingLeavesNothingBehind(Lab lab) {
        try (Nvmet target = lab.nvmet(SIZE_BYTES);
                LinuxHost host = lab.connect(target.endpoint(), target.nqn(), "--nr-io-queues=1")) {
            assertThat(lab.output("cat " + host.sysfsDirectory() + "/queue_count"))
                    .isEqualTo("2");
        }
        assertThat(lab.output("find /sys/class/nvme /sys/kernel/config/nvmet/{ports,subsystems} -mindepth 1"))
                .isEmpty();
    }

    @Test
    void anOrdinaryUserCanOpenTheFabricsDevice(Lab lab) {
        assertThat(lab.unprivileged().output("ibv_devinfo")).contains("PORT_ACTIVE", "rxe0");
    }
}
