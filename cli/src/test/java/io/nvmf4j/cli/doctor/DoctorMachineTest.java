package io.nvmf4j.cli.doctor;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.MadeUpMachine;
import io.nvmf4j.cli.Running;
import io.nvmf4j.core.diagnosis.Diagnosis;
import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.IpRoute;
import io.nvmf4j.core.machine.RdmaDeviceInfo;
import io.nvmf4j.core.machine.RdmaSetup;
import io.nvmf4j.core.machine.RdmaSysfs;
import io.nvmf4j.core.memory.LockedMemory;
import java.net.InetAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import picocli.CommandLine;

/** The doctor on machines that the lab cannot be. Nothing here sends a packet. */
class DoctorMachineTest {
    private static final InetAddress HERE = InetAddress.ofLiteral("127.0.0.1");
    private static final InetAddress OTHER = InetAddress.ofLiteral("198.51.100.1");
    private static final String RDMA_LISTENER = "[[listener]]\naddress = 'nvme+rdma://127.0.0.1'\n";
    private static final String SUBSYSTEM = Running.subsystem(Cli.NQN) + Running.namespace(1, "mem:1M");

    @TempDir
    Path root;

    private MadeUpMachine machine;
    private long memlockBytes = LockedMemory.ENOUGH_BYTES;

    @BeforeEach
    void makeMachine() {
        machine = new MadeUpMachine(root);
    }

    private Cli doctor(RdmaSetup setup, String... args) throws Exception {
        Cli cli = new Cli();
        cli.status = CommandLine.populateCommand(new DoctorCommand(setup, () -> new LockedMemory(memlockBytes)), args)
                .run(cli.console());
        return cli;
    }

    private Cli doctor() throws Exception {
        return doctor(machine.setup(), "--json");
    }

    private Cli withConfig(String text) throws Exception {
        return doctor(
                machine.setup(),
                "--json",
                "--config",
                Files.writeString(root.resolve("a.toml"), text).toString());
    }

    /** Whether this machine allows io_uring is not the test's to choose. */
    private static void assertFinds(Cli cli, int status, String... findings) {
        assertThat(DoctorTest.findings(cli))
                .as(cli.out())
                .filteredOn(finding -> !finding.equals("note engine-unavailable"))
                .containsExactly(findings);
        assertThat(cli.status).isEqualTo(status);
    }

    @Test
    void aHealthyDeviceIsDescribed() throws Exception {
        machine.device("mlx5_0", "lo");
        Cli cli = doctor();
        assertFinds(cli, 0);
        assertThat(cli.json())
                .containsEntry("/ok", "true")
                .containsEntry("/devices/0/max_qp", "131072")
                .containsEntry("/devices/0/ports/0/mtu", "1024")
                .containsEntry("/devices/0/ports/0/interfaces/0/mtu", "1500")
                .containsEntry("/devices/0/ports/0/gids/0/index", "1")
                .containsEntry("/devices/0/ports/0/gids/0/address", "127.0.0.1");
        assertThat(doctor(machine.setup()).out())
                .contains("mlx5_0 port 1: RoCE, 100 Gb/sec (4X EDR), RDMA MTU 1024, on lo (MTU 1500)")
                .contains("the memlock limit is 8 MiB", "files are served with", "no faults, no warnings");
    }

    @Test
    void noDeviceIsAFaultOnlyIfRdmaIsWanted() throws Exception {
        assertFinds(doctor(), 0, "note no-device");
        assertFinds(withConfig(Running.LISTENER + SUBSYSTEM), 0);
        assertFinds(withConfig(RDMA_LISTENER + SUBSYSTEM), 1, "fault no-device");
        Cli cli = doctor(machine.setup(), "nvme+rdma://127.0.0.1");
        assertThat(cli.status).isEqualTo(1);
        assertThat(cli.out()).contains("rdma link add", "nvme+tcp://", "this machine cannot use RDMA");
    }

    @Test
    void anIwarpAdapterNeedsItsPortMapper() throws Exception {
        String sockets =
                "  sl  local_address rem_address   st\n  1: 00000000:0044 0100007F:0F5F 07 00000000:00000000\n";
        machine.device("irdma0", "lo").write("sys/class/infiniband/irdma0/node_type", "4: RNIC");
        machine.write("proc/net/udp", sockets);
        assertFinds(doctor(), 0, "warning no-iwpmd");
        machine.write("proc/net/udp", sockets + " 22: 00000000:0F5F 00000000:0000 07 00000000:00000000");
        assertFinds(doctor(), 0);
        machine.write("proc/net/udp", sockets).write("sys/class/infiniband/irdma0/node_desc", "Software iWARP stack");
        assertFinds(doctor(), 0);
    }

    @Test
    void anRdmaAndATcpListenerCannotShareAPortOnIwarp() throws Exception {
        String tcp = "[[listener]]\naddress = 'nvme+tcp://%s'\n" + RDMA_LISTENER + "[[subsystem]]\nnqn = '" + Cli.NQN
                + "'\nallow_any_host = true\n" + Running.namespace(1, "mem:1M");
        machine.device("irdma0", "lo");
        assertFinds(withConfig(tcp.formatted("127.0.0.1:4420")), 0);
        machine.write("sys/class/infiniband/irdma0/node_type", "4: RNIC");
        assertFinds(withConfig(tcp.formatted("127.0.0.1:4420")), 1, "fault iwarp-port-clash");
        assertFinds(withConfig(tcp.formatted("0.0.0.0:4420")), 1, "fault iwarp-port-clash");
        assertFinds(withConfig(tcp.formatted("127.0.0.1:4421")), 0);
        assertFinds(withConfig(tcp.formatted("[::]:4420")), 0);
    }

    @Test
    void aMissingLibraryHidesTheProviders() throws Exception {
        machine.device("mlx5_0", "lo");
        RdmaSetup bare = new RdmaSetup(new RdmaSysfs(root), () -> {
            throw FailureCause.NO_LIBRARY.seen("cannot load it", "install it").failure();
        });
        assertFinds(doctor(bare, "--json"), 1, "fault no-library");
    }

    @Test
    void aDeviceThatLibibverbsLacksIsAWarningWhileAnotherWorks() throws Exception {
        machine.device("bnxt_re0", "lo").device("mlx5_0", "lo").adapters.removeFirst();
        assertFinds(doctor(), 0, "warning no-provider");
        machine.adapters.clear();
        assertFinds(doctor(), 1, "fault no-provider", "fault no-provider");
    }

    @Test
    void nodesThatAContainerLacksAreNotTakenForAProvider() throws Exception {
        machine.device("mlx5_0", "lo").adapters.clear();
        for (String node : List.of("uverbs0", "rdma_cm")) {
            Files.delete(root.resolve("dev/infiniband/" + node));
            Cli cli = doctor();
            assertFinds(cli, 1, "fault device-node");
            assertThat(cli.out()).contains(node + " is missing", "--device");
        }
    }

    @Test
    void anOverlayNetworkHasNoGid() throws Exception {
        machine.device("mlx5_0", "absent0").port("mlx5_0", "gids/1", MadeUpMachine.ZERO_GID);
        assertFinds(doctor(), 1, "fault no-gid");
        assertThat(machine.setup()
                        .checkRoute(new IpRoute("eth0", OTHER, null, false))
                        .map(Diagnosis::message))
                .hasValueSatisfying(said -> assertThat(said).contains("every GID of mlx5_0", "--network host"));
    }

    @Test
    void aPortThatIsDownMattersOnlyIfNoneIsUp() throws Exception {
        machine.device("mlx5_0", "lo").device("mlx5_1", "lo").port("mlx5_1", "state", "1: DOWN");
        assertFinds(doctor(), 0, "note port-down");
        machine.port("mlx5_0", "state", "2: INIT").port("mlx5_0", "link_layer", "InfiniBand");
        Cli cli = doctor();
        assertFinds(cli, 1, "fault port-down", "fault port-down");
        assertThat(cli.out()).contains("opensm");
    }

    /** InfiniBand's GIDs name no interface. */
    private void infiniBandPort(int number, String state) throws Exception {
        String port = "sys/class/infiniband/mlx4_0/ports/" + number;
        machine.write(port + "/state", state)
                .write(port + "/link_layer", "InfiniBand")
                .write(port + "/gids/0", "fe80:0000:0000:0000:0002:c903:0001:000" + number)
                .write(port + "/gids/1", "fe80:0000:0000:0000:0000:0000:0000:0000");
    }

    @Test
    void infiniBandNeedsAnIpInterfaceAndEachPortHasItsOwn() throws Exception {
        machine.device("mlx4_0", "lo");
        infiniBandPort(1, "4: ACTIVE");
        infiniBandPort(2, "1: DOWN");
        Cli cli = doctor();
        assertFinds(cli, 1, "fault no-gid", "note port-down");
        assertThat(cli.out()).contains("modprobe ib_ipoib");

        String links = "sys/class/infiniband/mlx4_0/device/net/";
        machine.write(links + "ib0/dev_port", "0")
                .write(links + "ib0.8001/dev_port", "0")
                .write(links + "ib1/dev_port", "1");
        assertFinds(doctor(), 0, "note port-down");
        assertThat(machine.setup().checkRoute(new IpRoute("ib0.8001", OTHER, null, false)))
                .isEmpty();
        assertThat(machine.setup()
                        .checkRoute(new IpRoute("ib1", OTHER, null, false))
                        .orElseThrow()
                        .message())
                .contains("port 2 is DOWN", "ip link set ib1 up");
    }

    @Test
    void anIwarpDeviceWithNoAdapterIsFoundByItsGid() throws Exception {
        machine.device("siw0", "lo")
                .write("sys/class/infiniband/siw0/node_type", "4: RNIC")
                .port("siw0", "gids/0", "5254:0012:3456:0000:0000:0000:0000:0000")
                .port("siw0", "gids/1", "")
                .port("siw0", "gid_attrs/ndevs/0", "lo");
        assertThat(doctor().json()).containsEntry("/devices/0/ports/0/interfaces/0/name", "lo");
        assertFinds(withConfig(RDMA_LISTENER + SUBSYSTEM), 0);
        machine.port("siw0", "gid_attrs/ndevs/0", "");
        assertFinds(withConfig(RDMA_LISTENER + SUBSYSTEM), 0);
    }

    @Test
    void aRouteIsFollowedDownThroughVlanAndBond() throws Exception {
        machine.device("mlx5_0", "lo")
                .write("sys/class/net/bond0.7/lower_bond0", "")
                .write("sys/class/net/bond0/lower_eth1", "");
        IpRoute route = new IpRoute("bond0.7", OTHER, null, false);
        assertThat(machine.setup().checkRoute(route).orElseThrow().message())
                .contains("bond0.7 (over bond0, eth1), which has no RDMA device", "--host-traddr 127.0.0.1 (mlx5_0");
        machine.write("sys/class/net/bond0/lower_lo", "");
        assertThat(machine.setup().checkRoute(route)).isEmpty();
    }

    @Test
    void roceV1IsBlamedOnlyBehindARouter() throws Exception {
        IpRoute routed = new IpRoute("lo", HERE, OTHER, false);
        machine.device("mlx4_0", "lo");
        assertThat(machine.setup().checkRoceVersion(routed)).isEmpty();
        machine.write("sys/kernel/config/rdma_cm/mlx4_0/ports/1/default_roce_mode", "IB/RoCE v1");
        assertThat(machine.setup().checkRoceVersion(routed).orElseThrow().remedy())
                .contains("echo RoCE v2");
        machine.port("mlx4_0", "gid_attrs/types/1", "IB/RoCE v1");
        Diagnosis found = machine.setup().checkRoceVersion(routed).orElseThrow();
        assertThat(found.cause()).isEqualTo(FailureCause.ROCE_V1_ROUTED);
        assertThat(found.message()).contains("behind the router 198.51.100.1", "one subnet");
        assertThat(machine.setup().checkRoceVersion(new IpRoute("lo", HERE, null, false)))
                .isEmpty();
    }

    @Test
    void memlockIsAFaultOnceATargetCannotStart() throws Exception {
        machine.device("mlx5_0", "lo");
        memlockBytes = 4 << 20;
        assertFinds(doctor(), 0, "warning memlock");
        memlockBytes = 64 << 10;
        assertFinds(doctor(), 1, "fault memlock");
        memlockBytes = LockedMemory.ENOUGH_BYTES;
        assertFinds(withConfig(RDMA_LISTENER + SUBSYSTEM), 0);
        Cli cli = withConfig("[target]\nreactors = 64\n" + RDMA_LISTENER + SUBSYSTEM);
        assertFinds(cli, 1, "fault memlock");
        assertThat(cli.out()).contains("64 reactors", "ulimit -l", "LimitMEMLOCK", "--ulimit memlock");
    }

    @Test
    void cpusThatThisMachineLacksAreAFault() throws Exception {
        machine.device("mlx5_0", "lo");
        Cli cli = withConfig("[target]\ncpus = 8191\n" + RDMA_LISTENER + SUBSYSTEM);
        assertFinds(cli, 1, "fault configuration");
        assertThat(cli.out()).contains("no online CPU 8191");
    }

    @Test
    void eachDeviceShowsWhatATargetWouldOfferOnIt() throws Exception {
        memlockBytes = LockedMemory.UNLIMITED;
        RdmaDeviceInfo small =
                new RdmaDeviceInfo("small0", 100, 500, 4096, 500, 64, 1, 4, true, 1, 500, 0, 0, Map.of(), List.of());
        machine.device("small0", "lo").adapters.set(0, small);
        Cli cli = withConfig(RDMA_LISTENER + SUBSYSTEM);
        assertFinds(cli, 0);
        assertThat(cli.out())
                .contains(
                        "small0 takes up to 92 queues of 64 entries, within its own limit of 100, and no in-capsule data");
        assertThat(withConfig("[target]\nmax_queues = 50\n" + RDMA_LISTENER + SUBSYSTEM)
                        .out())
                .contains("up to 50 queues of 64 entries, within max_queues");
    }

    @Test
    void aConfigurationsListenersAndStorageAreLookedFor() throws Exception {
        machine.device("mlx5_0", "lo");
        Cli cli = withConfig("[[listener]]\naddress = 'nvme+rdma://198.51.100.1'\n"
                + Running.subsystem(Cli.NQN, "allow_any_host = true")
                + Running.namespace(1, "absent.img", "size = '1M'")
                + Running.namespace(2, "new.img", "size = '1M'", "create = true"));
        assertFinds(cli, 0, "warning address-not-local", "warning storage");
        assertThat(root.resolve("new.img")).doesNotExist();
    }

    @Test
    void aMistakeInTheFileIsAFindingWithItsLine() throws Exception {
        Cli cli = withConfig("[target]\nreactors = 'many'\n" + Running.LISTENER + SUBSYSTEM);
        assertFinds(cli, 2, "fault configuration");
        assertThat(cli.json().get("/findings/0/remedy")).endsWith("a.toml:2");
    }

    @Test
    void theManualListsEveryId() throws Exception {
        assertThat(Files.readString(Path.of("../docs/troubleshooting.md")))
                .contains(Arrays.stream(FailureCause.values())
                        .map(cause -> "`" + cause.id() + "`")
                        .toList());
    }
}
