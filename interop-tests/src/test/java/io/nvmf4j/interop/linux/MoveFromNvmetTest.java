package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.nvmf4j.interop.lab.Await;
import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.GuestProcess;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.LinuxHost;
import io.nvmf4j.interop.lab.Nvmet;
import io.nvmf4j.interop.lab.Shell;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;

/**
 * An operator replaces nvmet with our target while a Linux host has ext4 mounted over RDMA and over TCP. The operator
 * then changes the configuration file. The tests share the target, and run in order.
 */
@LabTest(Fabric.SOFT_ROCE)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class MoveFromNvmetTest {
    private static final String LATE_ADDRESS = "192.0.2.77";

    private static Lab lab;
    private static List<Nvmet> nvmets;
    private static List<LinuxHost> hosts;
    private static List<GuestProcess> loads;
    private static ObjectNode config;
    private static GuestProcess target;
    private static int reloads;

    @BeforeAll
    static void move(Lab shared) {
        lab = shared;
        nvmets = List.of(lab.nvmet(16 << 20), lab.nvmet(lab.newEndpoint().over("tcp"), 16 << 20));
        hosts = nvmets.stream()
                .map(nvmet -> lab.connect(nvmet.endpoint(), nvmet.nqn(), "--reconnect-delay 1"))
                .toList();
        lab.output("head -c 2M /dev/urandom > seed0; head -c 2M /dev/urandom > seed1");
        loads = List.of(mountAndLoad(0), mountAndLoad(1));
        config = (ObjectNode) Json.parse("{\"ports\": [], \"subsystems\": []}");
        nvmets.forEach(MoveFromNvmetTest::save);
        lab.output("echo " + Shell.quote(config.toPrettyString()) + " > config.json");

        loads.forEach(load -> load.awaitLine("^pass 1$"));
        nvmets.forEach(Nvmet::close);
        target = lab.start("exec nvmf4j serve --config config.json --control control --state-dir state");
        // These run before the target is killed, since the host would otherwise wait for it to come back.
        lab.afterwards("touch stop; umount -l mount0 mount1 || true");
        hosts.forEach(host ->
                lab.afterwards("[[ ! -d %s ]] || echo 1 > %1$s/delete_controller".formatted(host.sysfsDirectory())));
        target.awaitLine("^ready ");
    }

    private static GuestProcess mountAndLoad(int index) {
        lab.output("mkdir mount%d; mkfs.ext4 -q -E nodiscard %s; mount %2$s mount%1$d"
                .formatted(index, hosts.get(index).device()));
        lab.afterwards("! mountpoint -q mount%d || umount -l mount%1$d".formatted(index));
        // Linux builds transfers of over 1 MiB for nvmet on TCP. Each pass changes every byte.
        return lab.start("""
            for ((pass = 1; ; pass++)); do
              dd if=seed$((pass %% 2)) of=%1$s/data bs=2M oflag=direct conv=fsync,notrunc status=none
              dd if=%1$s/data bs=2M iflag=direct status=none | cmp - seed$((pass %% 2))
              echo "$pass" > %1$s/pass
              echo "pass $pass"
              [[ ! -e stop ]] || break
            done
            """.formatted("mount" + index));
    }

    /** Adds what {@code nvmetcli save} would write: the attributes in configfs, grouped by their prefix. */
    private static void save(Nvmet nvmet) {
        JsonNode saved = Json.from(lab, """
                group() { # DIRECTORY PREFIX
                  local file value comma=
                  printf '"%%s": {' "$2"
                  for file in "$1/$2"_*; do
                    read -r value < "$file" || true
                    printf '%%s"%%s": "%%s"' "$comma" "${file##*/"$2"_}" "$value"
                    comma=,
                  done
                  printf '}'
                }
                subsystem=%s port=%s nqn=%s
                echo '{"port": {"portid": %d, "subsystems": ["'"$nqn"'"],' "$(group "$port" addr), $(group "$port" param)},"
                echo '"subsystem": {"nqn": "'"$nqn"'", "allowed_hosts": [],' "$(group "$subsystem" attr),"
                echo '"namespaces": [{"nsid": 1, "enable": 1, "ana_grpid": 1,' "$(group "$subsystem/namespaces/1" device)}]}}"
                """.formatted(
                        nvmet.subsystemDirectory(),
                        nvmet.portDirectory(),
                        nvmet.nqn(),
                        nvmet.endpoint().port()));
        list("/ports").add(saved.required("port"));
        list("/subsystems").add(saved.required("subsystem"));
    }

    private static ArrayNode list(String pointer) {
        return (ArrayNode) config.requiredAt(pointer);
    }

    private static void reload() {
        lab.output("echo " + Shell.quote(config.toPrettyString()) + " > config.json");
        target.signal("HUP");
        reloads++;
        awaitLog("(?s)(.*?\nreloaded: ){" + reloads + "}.*");
    }

    private static void awaitLog(String regex) {
        Await.atMost(Shell.DEADLINE)
                .pollInterval(Duration.ofMillis(100))
                .untilAsserted(() -> assertThat(target.stderr()).matches(regex));
    }

    @Test
    @Order(1)
    void ext4StaysMountedUnderVerifiedLoad() {
        for (GuestProcess load : loads) {
            load.awaitLine("^pass " + (load.stdout().lines().count() + 2) + "$");
        }
        lab.output("touch stop");
        loads.forEach(load -> load.await().orFail());
        for (int i = 0; i < hosts.size(); i++) {
            assertThat(lab.output("findmnt -n -o OPTIONS mount" + i)).startsWith("rw");
            lab.output("umount mount%d; e2fsck -fn %s".formatted(i, hosts.get(i).device()));
        }
        assertThat(lab.kernelLog().lines())
                .noneMatch(line -> line.matches("(?i).*(I/O error|EXT4-fs (error|warning)|identifiers changed).*"))
                .filteredOn(line -> line.contains("Successfully reconnected"))
                .hasSize(2);
        assertThat(target.stderr()).doesNotContain("has no setting");
        JsonNode smart =
                Json.from(lab, "nvme smart-log -o json " + hosts.getFirst().controller());
        assertThat(smart.required("data_units_written").asLong()).isGreaterThanOrEqualTo(4);
    }

    @Test
    @Order(2)
    void linuxSeesAnAddedAGrownAndARemovedNamespaceWithNoRescan() {
        LinuxHost host = hosts.getFirst();
        String first = host.device();
        lab.output("truncate -s 24M %s; truncate -s 4M added"
                .formatted(nvmets.getFirst().backingFile()));
        list("/subsystems/0/namespaces").add(Json.parse("""
                {"nsid": 2, "enable": 1, "device": {"path": "added", "uuid": "5a1e0000-0000-4000-8000-000000000002"}}"""));
        reload();
        String second = host.device(2);
        lab.output("until [[ $(blockdev --getsize64 %s) == %d ]]; do sleep 0.1; done".formatted(first, 24 << 20));
        lab.output("dd if=seed0 of=%s bs=4k count=1 seek=6143 oflag=direct status=none".formatted(first));

        list("/subsystems/0/namespaces").remove(1);
        ((ObjectNode) config.requiredAt("/ports/0"))
                .set("ana_groups", Json.parse("[{\"grpid\": 1, \"ana\": {\"state\": \"non-optimized\"}}]"));
        reload();
        lab.output("while [[ -e %s ]]; do sleep 0.1; done".formatted(second));
        lab.output("until grep -qx non-optimized %s/nvme*n1/ana_state; do sleep 0.1; done"
                .formatted(host.sysfsDirectory()));
        assertThat(target.stderr()).doesNotContain(" left: ");
    }

    @Test
    @Order(3)
    void aPersistentDiscoveryControllerGetsAnEventForEachChangeAndForALateAddress(Lab own) {
        own.afterwards(
                "cd /sys/kernel/tracing; echo 0 > events/nvme/nvme_async_event/enable; cd /; umount /sys/kernel/tracing");
        own.output("""
                mount -t tracefs tracefs /sys/kernel/tracing
                echo > /sys/kernel/tracing/trace
                echo 1 > /sys/kernel/tracing/events/nvme/nvme_async_event/enable
                """);
        LinuxHost discovery = own.connect(nvmets.getLast().endpoint(), "nqn.2014-08.org.nvmexpress.discovery");
        Endpoint late = own.newEndpoint(LATE_ADDRESS);
        String nqn = nvmets.getFirst().nqn();
        String address = "{\"trtype\": \"%s\", \"traddr\": \"%s\", \"trsvcid\": %d}";

        ((ObjectNode) config.requiredAt("/ports/1"))
                .withArray("referrals")
                .add(Json.parse("{\"name\": \"peer\", \"enable\": 1, \"addr\": %s}"
                        .formatted(address.formatted("tcp", "192.0.2.1", 8009))));
        reload();
        assertThat(awaitEvent(own, discovery, 1)).contains("8009");

        list("/ports/1/subsystems").add(nqn);
        for (String transport : List.of("rdma", "tcp")) {
            list("/ports")
                    .add(Json.parse("{\"portid\": %d, \"subsystems\": [\"%s\"], \"addr\": %s}"
                            .formatted(
                                    list("/ports").size(),
                                    nqn,
                                    address.formatted(transport, LATE_ADDRESS, late.port()))));
        }
        reload();
        assertThat(awaitEvent(own, discovery, 2)).doesNotContain(LATE_ADDRESS);
        assertThat(target.stderr())
                .contains(
                        "waiting for " + late.uri(),
                        "waiting for " + late.over("tcp").uri());

        lab.afterwards("ip address del " + LATE_ADDRESS + "/32 dev fabric0");
        own.output("ip address add " + LATE_ADDRESS + "/32 dev fabric0");
        awaitLog("(?s)(.*?\nlistening on \\S+" + LATE_ADDRESS + "){2}.*");
        assertThat(awaitEvent(own, discovery, 3)).contains(LATE_ADDRESS);
        assertThat(own.connect(late, nqn).device()).isEqualTo(hosts.getFirst().device());
        assertThat(own.output("cat " + discovery.sysfsDirectory() + "/state")).isEqualTo("live");
        assertThat(own.kernelLog().lines()).noneMatch(line -> line.contains("reconnect"));
    }

    /**
     * Waits for this many asynchronous events, and returns the text of the discovery log. Reading the log unmasks the
     * next event.
     */
    private static String awaitEvent(Lab lab, LinuxHost discovery, int count) {
        return lab.output("""
                until (($(grep -ci 'NVME_AEN=0x70f002' /sys/kernel/tracing/trace) >= %d)); do sleep 0.1; done
                nvme get-log %s --log-id 0x70 --log-len 8192 --raw-binary | tr -cs '[:graph:]' ' '
                """.formatted(count, discovery.controller()));
    }
}
