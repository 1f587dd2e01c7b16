package io.nvmf4j.cli.selftest;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.MadeUpMachine;
import io.nvmf4j.cli.selftest.SelftestReport.Device;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.transport.HostSession.RdmaPort;
import io.nvmf4j.initiator.Options;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What the report says of a made-up machine with two devices. Nothing connects. */
class LocalMachineTest {
    private static final String FIRST = "sys/class/infiniband/mlx5_0/";

    @TempDir
    Path root;

    private MadeUpMachine made;
    private LocalMachine machine;

    @BeforeEach
    void make() throws IOException {
        made = new MadeUpMachine(root)
                .device("mlx5_0", "lo")
                .device("mlx5_1", "eth1")
                .write(FIRST + "fw_ver", "22.39.1002")
                .write(FIRST + "board_id", "MT_0000000359\033[2J")
                .write(FIRST + "device/vendor", "0x15b3")
                .write(FIRST + "device/device", "0x101d")
                .write(FIRST + "device/current_link_speed", "16.0 GT/s PCIe")
                .write(FIRST + "device/current_link_width", "16")
                .write("drivers/mlx5_core/module/version", "24.01-0.3.3")
                .write("sys/class/infiniband/mlx5_1/fw_ver", "16.35.2000")
                .write("proc/self/maps", "7f00-7f10 r-xp 0 08:01 42  /usr/lib64/libibverbs.so.1.14.44.0")
                .port("mlx5_0", "hw_counters/out_of_buffer", "5")
                .port("mlx5_0", "hw_counters/duplicate_request", "1")
                .port("mlx5_0", "hw_counters/ack_deferred", "10")
                .port("mlx5_0", "counters/port_xmit_data", "100");
        Files.createSymbolicLink(root.resolve(FIRST + "device/driver"), root.resolve("drivers/mlx5_core"));
        machine = new LocalMachine("1.2.3", made.setup(), new LockedMemory(8 << 20));
    }

    private void findRoute(String scheme) {
        machine.findRoute(URI.create(scheme + "://127.0.0.1"), Options.defaults());
    }

    @Test
    void beforeAConnectionItDescribesTheDeviceOnTheRoute() {
        findRoute("nvme+rdma");
        assertThat(machine.device().orElseThrow())
                .returns("mlx5_0", Device::name)
                .returns(false, Device::connected)
                .returns(Optional.of("mlx5_core"), Device::driver)
                .returns(Optional.of("24.01-0.3.3"), Device::driverVersion)
                .returns(Optional.of("22.39.1002"), Device::firmware)
                .returns(Optional.of("MT_0000000359\\u001b[2J"), Device::boardId)
                .returns(Optional.of("15b3:101d"), Device::pciId)
                .returns(Optional.of("16.0 GT/s PCIe x16"), Device::pciLink)
                .returns(Optional.of("RoCE"), Device::linkLayer)
                .returns(Optional.of("100 Gb/sec (4X EDR)"), Device::rate)
                .returns(Optional.of(1024), Device::mtu)
                .returns(Optional.of(1 << 17), device -> device.limits().maxQp());
        assertThat(machine.versions().rdmaCore()).hasValue("44.0");
    }

    @Test
    void theConnectionsDeviceCountsWhateverTheRouteSays() {
        findRoute("nvme+rdma");
        machine.use(new RdmaPort("mlx5_1", 1));
        assertThat(machine.device().orElseThrow())
                .returns("mlx5_1", Device::name)
                .returns(true, Device::connected)
                .returns(Optional.of("16.35.2000"), Device::firmware)
                .returns(Optional.empty(), Device::driver);
    }

    @Test
    void aSoftwareDeviceIsItsOwnDriver() throws IOException {
        made.write("sys/class/infiniband/mlx5_1/parent", "eth1").write("sys/class/infiniband/mlx5_1/node_desc", "rxe");
        machine.use(new RdmaPort("mlx5_1", 1));
        assertThat(machine.device().orElseThrow().driver()).hasValue("rxe");
    }

    @Test
    void theCountersAreThoseOfTheTestAndOfEachStep() throws IOException {
        findRoute("nvme+rdma");
        made.port("mlx5_0", "hw_counters/out_of_buffer", "7").port("mlx5_0", "counters/port_xmit_data", "900");
        machine.use(new RdmaPort("mlx5_0", 1));
        assertThat(machine.takeNewErrors()).isEqualTo(Map.of("out_of_buffer", 2L));
        assertThat(machine.takeNewErrors()).isEmpty();
        made.port("mlx5_0", "hw_counters/out_of_buffer", "8");
        assertThat(machine.takeNewErrors()).isEqualTo(Map.of("out_of_buffer", 1L));
        assertThat(machine.device().orElseThrow())
                .returns(Map.of("out_of_buffer", 3L, "duplicate_request", 0L), Device::errorCounters)
                .returns(Map.of("port_xmit_data", 800L), Device::otherCounters);
    }

    @Test
    void tcpUsesNoDeviceAndPinsNothing() {
        findRoute("nvme+tcp");
        assertThat(machine.device()).isEmpty();
        assertThat(machine.route().orElseThrow().mtu()).hasValue(1500L);
        assertThat(machine.budgetFor(URI.create("nvme+tcp://127.0.0.1")).limitBytes())
                .isEqualTo(LockedMemory.UNLIMITED);
    }
}
