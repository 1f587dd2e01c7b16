package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.nvmf4j.cli.CommandLoop;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.Nvmet;
import io.nvmf4j.interop.lab.Result;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Causes each fault, and expects {@code doctor} to report that fault and no other. An ordinary command must give the
 * same explanation.
 *
 * <p>One JVM of an ordinary user runs most of the commands. A JVM keeps a library that it has loaded and a device that
 * it has connected through, so the tests that remove those run first.
 */
@LabTest(Fabric.SOFT_ROCE)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class DoctorTest {
    private static final String LIBRARIES = "/usr/lib/x86_64-linux-gnu";
    private static final String KEY = "DHHC-1:01:fvE091cndsOmf0aywDNoe2JjM8qjVoealEsrkvdDjJbnSJKS:";
    private static final String OTHER_KEY = "DHHC-1:00:86giaPwR0FBoXlbkV21EevJJlVQPBBzKFASE1uvLPcxrBxf4:";
    private static final String LARGE = "basic match 'meta(pkt_len gt 1514)'";

    private Lab shared;
    private CommandJvm nvmf4j;
    private boolean wired;

    @BeforeAll
    void start(Lab lab) {
        shared = lab;
        // Registered before the JVM starts, so that it runs after the JVM has released the device.
        lab.afterwards("[[ ! -e /sys/class/infiniband/rxe1 ]] || " + Lab.WIRE + " down rxe");
        nvmf4j = new CommandJvm(lab, lab.unprivileged());
    }

    @Test
    @Order(1)
    void noLibrary(Lab lab) {
        lab.afterwards("umount " + LIBRARIES + "/librdmacm.so.1");
        lab.output("touch empty; mount --bind empty " + LIBRARIES + "/librdmacm.so.1");
        assertDoctorAndInfoReport("no-library", lab.newEndpoint().uri(), "librdmacm1");
    }

    @Test
    @Order(2)
    void noDevice(Lab lab) {
        lab.afterwards("rdma link add rxe0 type rxe netdev fabric0; chmod 666 /dev/infiniband/*");
        lab.output("rdma link delete rxe0");
        assertThat(findings(nvmf4j.run("doctor --json"))).containsExactly("note no-device");
        assertDoctorAndInfoReport("no-device", lab.newEndpoint().uri(), "rdma link add");
    }

    @Test
    @Order(3)
    void aMissingProvider(Lab lab) {
        String providers = LIBRARIES + "/libibverbs";
        String provider = lab.output("echo " + providers + "/librxe-*.so");
        lab.output("mount -t tmpfs none " + providers);
        try {
            assertDoctorAndInfoReport("no-provider", lab.newEndpoint().uri(), "ibverbs-providers");
        } finally {
            lab.output("umount " + providers);
            nvmf4j.run(CommandLoop.LOAD + " " + provider);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"rdma_cm", "uverbs"})
    @Order(4)
    void aDeviceNodeThatCannotBeOpened(String node, Lab lab) {
        lab.afterwards("chmod 666 /dev/infiniband/*");
        lab.output("chmod 600 /dev/infiniband/" + node + "*");
        assertDoctorAndInfoReport("device-node", lab.newEndpoint().uri(), "chmod a+rw /dev/infiniband/" + node);
    }

    /** A JVM reads its memlock limit once, so this test starts its own. */
    @Test
    @Order(5)
    void aMemlockLimitTooLow(Lab lab) {
        Result result = lab.unprivileged()
                .run("prlimit --memlock=16384 nvmf4j doctor --json "
                        + lab.nvmet(1 << 20).uri() + Nvmet.LONG_KEEP_ALIVE);
        assertThat(findings(result)).containsExactly("fault memlock");
        assertThat(result.status()).isEqualTo(1);
        assertThat(result.stdout()).contains("the memlock limit is 16 KiB", "LimitMEMLOCK");
    }

    /** This also warms the JVM up for the later tests, some of which have a short timeout. */
    @Test
    @Order(6)
    void aHealthyLinkGivesNoFinding(Lab lab) {
        wire();
        JsonNode machine = assertHealthy(nvmf4j, "");
        assertThat(machine.at("/devices/0/ports/0/mtu").asInt()).isEqualTo(4096);
        assertThat(machine.at("/devices/0/ports/0/gids").toString()).contains(Lab.ADDRESS, "RoCE v2", "fabric0");
        assertThat(assertHealthy(nvmf4j, lab.nvmet(1 << 20).uri())
                        .at("/counters/out_of_seq_request")
                        .isNumber())
                .isTrue();
        Nvmet tcp = lab.nvmet(lab.newEndpoint().over("tcp"), 1 << 20);
        assertThat(assertHealthy(nvmf4j, tcp.uri())
                        .at("/counters/tcp_out_of_order")
                        .isNumber())
                .isTrue();
    }

    @Test
    void aRouteByAnInterfaceWithoutRdma(Lab lab) {
        lab.afterwards("ip link delete plain0");
        lab.output("ip link add plain0 up type dummy; ip address add 198.51.100.1/24 dev plain0");
        assertDoctorAndInfoReport("interface-without-rdma", "nvme+rdma://198.51.100.2/a", "--host-traddr 192.0.2.1");
        assertThat(nvmf4j.attempt("serve mem:1M --allow-any-host --listen nvme+rdma://198.51.100.1")
                        .stderr())
                .contains("198.51.100.1 is on plain0, which has no RDMA device");
    }

    @Test
    void aPathThatDropsLargePackets(Lab lab) {
        filter(lab, LARGE + " action drop");
        String target = lab.nvmet(1 << 20).uri() + " --connect-timeout 4 --keep-alive-tmo 120";
        JsonNode finding = assertFault("large-packets-dropped", target);
        assertThat(finding.required("seen").asText()).contains("host0 has MTU 9000", "4096 bytes");
        assertThat(nvmf4j.attempt("info " + target).stderr()).contains("the path drops large packets");
    }

    @ParameterizedTest
    @ValueSource(strings = {"rdma", "tcp"})
    void packetLoss(String transport, Lab lab) {
        // RoCE retransmits a whole read of 64 packets, so a shorter period could drop the same packet for ever.
        filter(lab, LARGE + " action pass random determ drop " + (transport.equals("tcp") ? 11 : 67));
        Nvmet nvmet = lab.nvmet(lab.newEndpoint().over(transport), 256 << 10);
        assertThat(assertFault("packet-loss", nvmet.uri() + " --connect-timeout 30 --keep-alive-tmo 120")
                        .required("seen")
                        .asText())
                .contains(transport.equals("tcp") ? "tcp_out_of_order rose" : "out_of_seq_request rose");
    }

    @Test
    void nobodyListening(Lab lab) {
        assertDoctorAndInfoReport("no-listener", lab.newEndpoint().uri(), "check the port");
    }

    @Test
    void aWrongNqn(Lab lab) {
        Nvmet nvmet = lab.nvmet(1 << 20);
        String target = nvmet.uri() + "x" + Nvmet.LONG_KEEP_ALIVE;
        JsonNode finding = assertFault("wrong-nqn", target);
        assertThat(finding.required("remedy").asText()).endsWith(nvmet.nqn());
        assertThat(nvmf4j.attempt("info " + target).stderr())
                .contains(finding.required("seen").asText());
    }

    @Test
    void aHostNotAllowed(Lab lab) {
        Nvmet nvmet = lab.nvmet(1 << 20);
        lab.output("echo 0 > " + nvmet.subsystemDirectory() + "/attr_allow_any_host");
        assertDoctorAndInfoReport("host-not-allowed", nvmet.uri(), "allowed hosts");
    }

    @Test
    void aWrongKey(Lab lab) {
        String host = "/sys/kernel/config/nvmet/hosts/" + Lab.HOST_NQN;
        lab.afterwards("rmdir " + host);
        Nvmet nvmet = lab.nvmet(1 << 20);
        lab.output("""
                mkdir %1$s
                echo -n %2$s > %1$s/dhchap_key
                echo 0 > %3$s/attr_allow_any_host
                ln -s %1$s %3$s/allowed_hosts/
                """.formatted(host, KEY, nvmet.subsystemDirectory()));
        String target = nvmet.uri() + " --dhchap-secret " + OTHER_KEY + Nvmet.LONG_KEEP_ALIVE;
        assertFault("wrong-key", target);
        assertThat(nvmf4j.attempt("info " + target).stderr()).contains("rejects the secret");
    }

    @Test
    void blockedIoUringIsAFaultOnlyIfItIsNamed(Lab lab) {
        lab.afterwards("sysctl kernel.io_uring_disabled=0");
        lab.output("""
                sysctl kernel.io_uring_disabled=2
                printf '%s\\n' '[[listener]]' 'address = "nvme+rdma://192.0.2.1"' '[[subsystem]]' 'nqn = "a"' \\
                  'allow_any_host = true' '[[subsystem.namespace]]' 'nsid = 1' 'backend = "disk"' 'size = "1M"' \\
                  'create = true' 'engine = "io_uring"' > a.toml
                """);
        Result plain = nvmf4j.run("doctor --json");
        assertThat(findings(plain)).containsExactly("note engine-unavailable");
        assertThat(plain.stdout()).contains("kernel.io_uring_disabled", "a target uses libaio");
        assertFault("engine-unavailable", "--config " + lab.scratch() + "/a.toml");
    }

    /** Expects no finding, and returns the report. With an empty target, doctor checks only the local machine. */
    static JsonNode assertHealthy(CommandJvm nvmf4j, Object target) {
        Result result = nvmf4j.attempt("doctor --json " + target + CommandJvm.LONG_TIMEOUTS);
        assertThat(findings(result)).as(result.stdout()).isEmpty();
        return Json.parse(result.orFail().stdout());
    }

    private void assertDoctorAndInfoReport(String id, Object target, String remedy) {
        JsonNode finding = assertFault(id, target + Nvmet.LONG_KEEP_ALIVE);
        assertThat(finding.required("remedy").asText()).contains(remedy);
        Result info = nvmf4j.attempt("info " + target + Nvmet.LONG_KEEP_ALIVE);
        assertThat(info.status()).isEqualTo(1);
        assertThat(info.stderr()).contains(finding.required("seen").asText(), remedy);
    }

    private JsonNode assertFault(String id, String arguments) {
        Result result = nvmf4j.attempt("doctor --json " + arguments);
        assertThat(findings(result)).as(result.stdout()).containsExactly("fault " + id);
        assertThat(result.status()).isEqualTo(1);
        assertThat(result.stdout() + result.stderr()).doesNotContain("DHHC-1");
        return Json.parse(result.stdout()).at("/findings/0");
    }

    private static List<String> findings(Result result) {
        return Json.parse(result.stdout())
                .required("findings")
                .valueStream()
                .map(finding -> finding.required("severity").asText() + " "
                        + finding.required("id").asText())
                .toList();
    }

    private void wire() {
        if (!wired) {
            shared.output(Lab.WIRE + " up rxe; chmod 666 /dev/infiniband/*");
            wired = true;
        }
    }

    /**
     * Filters the packets that arrive at the host's side. SoftRoCE would notice a drop at the sender, and disconnect.
     */
    private void filter(Lab lab, String rule) {
        wire();
        lab.afterwards("tc filter delete dev host0 ingress");
        lab.output("tc filter add dev host0 ingress " + rule);
    }
}
