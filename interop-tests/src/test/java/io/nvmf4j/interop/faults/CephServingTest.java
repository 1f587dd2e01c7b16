package io.nvmf4j.interop.faults;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.Backends;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.Discovery;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.interop.faults.CephDeployment.Gateway;
import io.nvmf4j.interop.lab.Await;
import io.nvmf4j.target.Namespace;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What hosts and operators see of targets in api of Ceph. */
@Tag("slow")
class CephServingTest {
    private static final String ANY_PORT = "nvme+tcp://127.0.0.1:0";

    private static CephDeployment ceph;

    @BeforeAll
    static void start(@TempDir Path directory) throws IOException {
        ceph = new CephDeployment(directory);
    }

    @AfterAll
    static void end() throws IOException {
        ceph.close();
    }

    @Test
    void twoTargetsListEachOtherShareTheImagesAndPassOnAResize() throws Exception {
        ceph.shell("rbd create one --size 1M && rbd create two --size 1M && rbd snap create one@then");
        String[] backends = {"rbd:rbd/one", "rbd:rbd/two", "rbd:rbd/one@then", "mem:1M"};
        Gateway first = ceph.serve(1, ANY_PORT, backends);
        try (BlockDevice early = BlockDevice.open(first.device(1))) {
            assertThat(early.geometry().supportsReservations()).isFalse();
            ceph.shell("rbd resize one --size 2M");
            first.process().until("the new size", () -> early.geometry().sizeBytes() == 2 << 20);
        }
        Gateway second = ceph.serve(2, ANY_PORT, backends);
        for (Gateway asked : List.of(first, second)) {
            asked.process()
                    .until(
                            "both paths in its discovery log",
                            () -> subsystemPorts(asked)
                                    .equals(List.of(
                                                    first.listener().getPort(),
                                                    second.listener().getPort())
                                            .stream()
                                            .sorted()
                                            .toList()));
        }

        try (BlockDevice one = open(first, second, 1);
                BlockDevice two = open(first, second, 2);
                BlockDevice snapshot = open(first, second, 3)) {
            second.process()
                    .until(
                            "one image each",
                            () -> usable(one).size() == 1
                                    && usable(two).size() == 1
                                    && !usable(one).equals(usable(two)));
            byte[] marked = new byte[4096];
            marked[4095] = 1;
            assertThat(one.compareAndWrite(0, new byte[4096], marked)).isTrue();
            assertThat(one.compareAndWrite(0, new byte[4096], marked)).isFalse();
            assertThat(two.compare(0, new byte[4096])).isTrue();

            assertThat(usable(snapshot)).hasSize(2);
            assertThat(snapshot.geometry().readOnly()).isTrue();
            assertThat(ceph.nvmf4j(0, "status", "--control", second.control())).contains("standby", "serving");
        }
        assertThat(first.process().countLogged("warning"))
                .as(first.process().log())
                .isZero();
        first.process().close();
        second.process().close();
    }

    @Test
    void aMissingImageAndAWrongKeyringWaitWhileTheRestIsServed() throws Exception {
        ceph.shell("rbd create locked --size 1M");
        Path keyring = Files.writeString(
                ceph.directory.resolve("wrong"), "[client.gateway]\nkey = AQAAAAAAAAAAABAAAAAAAAAAAAAAAAAAAAAAAA==\n");
        Path config =
                Files.writeString(ceph.directory.resolve("target.toml"), """
                [target]
                state_dir = "state"
                [[listener]]
                address = "%s"
                [[subsystem]]
                nqn = "%s"
                [[subsystem.namespace]]
                nsid = 1
                backend = "mem:1M"
                [[subsystem.namespace]]
                nsid = 2
                backend = "rbd:rbd/late"
                ceph_conf = "ceph/ceph.conf"
                size = "2M"
                [[subsystem.namespace]]
                nsid = 3
                backend = "rbd:rbd/locked"
                ceph_conf = "ceph/ceph.conf"
                ceph_user = "gateway"
                ceph_keyring = "wrong"
                """.formatted(ANY_PORT, CephDeployment.NQN));
        Gateway target = ceph.start(List.of("--config", config));

        assertThat(ceph.nvmf4j(0, "status", "--control", target.control()))
                .contains("'rbd/late': it does not exist", "refuses 'client.gateway'");
        try (BlockDevice memory = BlockDevice.open(target.device(1))) {
            memory.write(0, new byte[4096]);
        }

        ceph.shell("rbd create late --size 1M && cp ceph/gateway.keyring " + keyring);
        target.process()
                .until("both images", () -> target.process().countLogged(CephDeployment.NQN + ": Ceph image") >= 4);
        try (BlockDevice late = BlockDevice.open(target.device(2))) {
            late.write(1 << 20, new byte[4096]);
        }

        Gateway clashing = ceph.serve(1, ANY_PORT, "rbd:rbd/late");
        clashing.process()
                .until(
                        "both warnings",
                        () -> clashing.process().countLogged("its own range") == 1
                                && clashing.process().countLogged("the same id and block size") == 1);
        clashing.process().stop();
        target.process().stop();
        assertThat(ceph.nvmf4j(1, "serve", "rbd:rbd/absent", "--listen", ANY_PORT, "--control", "absent.sock"))
                .contains("it does not exist");
    }

    @Test
    void aBlocklistedTargetDisconnectsItsControllers() throws Exception {
        ceph.shell("rbd create taken --size 1M");
        try (Target target = start(Subsystem.builder(CephDeployment.NQN).namespace(image("taken")));
                BlockDevice _ = BlockDevice.open(target.devices().getFirst())) {
            ceph.shell("ceph osd blocklist add $(rbd lock ls taken | awk 'END { print $NF }')");

            Await.atMost(Duration.ofMinutes(1))
                    .until(() -> !target.status().departures().isEmpty());

            assertThat(target.status().departures().getFirst().cause()).isEqualTo("deposed");
            assertThat(target.status().namespaces().getFirst().accessible()).isFalse();
        }
    }

    @Test
    void anImageCannotShareItsAnaGroup() throws IOException {
        ceph.shell("rbd create grouped --size 1M");
        Subsystem.Builder subsystem = Subsystem.builder(CephDeployment.NQN)
                .namespace(Backends.memory(1 << 20))
                .namespace(Namespace.builder(image("grouped")).anaGroup(1).build());

        assertThatThrownBy(() -> start(subsystem)).hasMessageContaining("needs an ANA group of its own");
    }

    private static Backend image(String name) throws IOException {
        return Backends.rbd("rbd/" + name)
                .configFile(ceph.cluster.resolve("ceph.conf"))
                .open();
    }

    private static Target start(Subsystem.Builder subsystem) throws IOException {
        return Target.builder()
                .listen(URI.create(ANY_PORT))
                .subsystem(subsystem.build())
                .start();
    }

    private static BlockDevice open(Gateway first, Gateway second, int nsid) throws IOException {
        return BlockDevice.open(
                first.device(nsid),
                Options.builder().addPath(second.device(nsid)).build());
    }

    private static List<URI> usable(BlockDevice device) {
        return device.paths().stream()
                .filter(path -> path.state() == State.OPTIMIZED)
                .map(path -> path.uri().resolve("/"))
                .toList();
    }

    private static List<Integer> subsystemPorts(Gateway gateway) throws IOException {
        return Discovery.list(gateway.listener()).stream()
                .filter(entry -> entry.nqn().equals(CephDeployment.NQN))
                .map(entry -> Integer.valueOf(entry.service()))
                .sorted()
                .toList();
    }
}
