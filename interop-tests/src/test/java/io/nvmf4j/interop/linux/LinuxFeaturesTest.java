package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.LinuxHost;
import io.nvmf4j.interop.lab.Result;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Linux uses the features of one target with four listeners. Its main subsystem has three namespaces and a list of
 * allowed hosts, and a second one is read-only. The controller is the same on every fabric, so most tests use only
 * SoftRoCE.
 */
@LabTest(Fabric.SOFT_ROCE)
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class LinuxFeaturesTest {
    private static final String NQN = "nqn.2026-12.org.example:features";
    private static final String READ_ONLY_NQN = "nqn.2026-12.org.example:read-only";
    private static final String UNLISTED_HOST =
            " --hostnqn nqn.2026-12.org.example:unlisted --hostid 99999999-2222-4333-8444-555555555555";
    private static final String TMPFS_FILE = "/dev/shm/features.img";

    private ServeProcess target;
    private String file;
    private String readOnlyFile;
    private Endpoint rdma;
    private Endpoint tcp;
    private Endpoint rdma6;
    private Endpoint tcp6;

    @BeforeAll
    void serve(Lab lab) {
        file = lab.scratch() + "/disk.img";
        readOnlyFile = lab.scratch() + "/read-only.img";
        rdma = lab.newEndpoint();
        tcp = lab.newEndpoint().over("tcp");
        rdma6 = lab.newEndpoint(Lab.IPV6_ADDRESS);
        tcp6 = lab.newEndpoint(Lab.IPV6_ADDRESS).over("tcp");
        lab.afterwards("rm -f " + TMPFS_FILE);
        lab.output("truncate -s 4M %s; truncate -s 16M %s".formatted(file, TMPFS_FILE));
        lab.output("head -c 1M /dev/urandom > " + readOnlyFile);
        String toml = ServeProcess.listeners(List.of(rdma, tcp, rdma6, tcp6))
                + """
                [target]
                reactors = 2
                [[subsystem]]
                nqn = '%1$s'
                allow_hosts = ['%3$s']
                namespace = [{ nsid = 1, backend = '%4$s' }, { nsid = 2, backend = '%5$s' }, { nsid = 3, backend = 'mem:2M' }]
                [[subsystem]]
                nqn = '%2$s'
                allow_any_host = true
                namespace = [{ nsid = 1, backend = '%6$s', read_only = true }]
                """.formatted(NQN, READ_ONLY_NQN, Lab.HOST_NQN, file, TMPFS_FILE, readOnlyFile);
        target = ServeProcess.startWithConfig(lab, rdma, NQN, toml);
    }

    @AfterAll
    void stop() {
        target.stop();
        assertThat(target.warnings()).allMatch(line -> line.contains("unlisted"));
    }

    @Test
    void eachNamespaceIsADiskOfItsOwn(Lab lab) {
        LinuxHost host = lab.connect(rdma, NQN);
        String devices = String.join(" ", host.device(1), host.device(2), host.device(3));

        assertThat(lab.output("blockdev --getsize64 " + devices).lines())
                .containsExactly("4194304", "16777216", "2097152");
        assertThat(lab.output("for d in " + devices + "; do cat /sys/block/${d#/dev/}/{uuid,nguid}; done")
                        .lines()
                        .distinct())
                .hasSizeGreaterThanOrEqualTo(3)
                .doesNotContain("00000000-0000-0000-0000-000000000000");
        lab.output("""
                set -- %s
                for n in 1 2 3; do
                  head -c 64K /dev/urandom > data$n
                  dd if=data$n of=${!n} oflag=direct bs=64K status=none
                done
                for n in 1 2 3; do dd if=${!n} iflag=direct bs=64K count=1 status=none | cmp - data$n; done
                cmp -n 64K data1 %s
                cmp -n 64K data2 %s
                """.formatted(devices, file, TMPFS_FILE));
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void aHostThatIsNotAllowedCannotDiscoverTheSubsystemOrConnect(Lab lab) {
        assertThat(lab.output("nvme discover -k 120 " + rdma.nvmeOptions())).contains(NQN);
        assertThat(lab.output("nvme discover -k 120 " + rdma.nvmeOptions() + UNLISTED_HOST))
                .doesNotContain(NQN);

        Result refused = lab.run("nvme connect " + rdma.nvmeOptions() + " -n " + NQN + UNLISTED_HOST);

        assertThat(refused.status()).isNotZero();
        assertThat(lab.kernelLog().lines()).anyMatch(line -> line.contains("is not allowed"));
        assertThat(target.log()).contains("nqn.2026-12.org.example:unlisted");
    }

    @Test
    void linuxMergesRdmaAndTcpIntoOneDisk(Lab lab) {
        LinuxHost overRdma = lab.connect(rdma, NQN);
        LinuxHost overTcp = lab.connect(tcp, NQN);
        String device = overRdma.device();
        assertThat(overTcp.device()).isEqualTo(device);

        lab.output("echo round-robin > /sys/block/%s/device/iopolicy".formatted(device.substring("/dev/".length())));
        LinuxChecks.writeAndVerify(lab, device, 4 << 20);

        for (LinuxHost path : List.of(overRdma, overTcp)) {
            // The number after the n in a disk's name need not be its NSID, since the kernel scans namespaces in
            // parallel.
            String hidden = path.sysfsDirectory() + "/nvme*c*" + device.substring(device.lastIndexOf('n'));
            String writes = lab.output("read -ra stat < " + hidden + "/stat; echo ${stat[4]}");
            assertThat(Long.parseLong(writes))
                    .as("writes through " + path.controller())
                    .isPositive();
        }
        overRdma.close();
        LinuxChecks.assertSameBytes(lab, device, file);
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @ParameterizedTest
    @ValueSource(strings = {"rdma", "tcp"})
    void ipv6CarriesDiscoveryAndData(String transport, Lab lab) {
        Endpoint endpoint = transport.equals("rdma") ? rdma6 : tcp6;

        assertThat(Json.from(lab, "nvme discover -k 120 -o json " + endpoint.nvmeOptions())
                        .required("records"))
                .anySatisfy(entry -> {
                    assertThat(entry.required("subnqn").asText()).isEqualTo(NQN);
                    assertThat(entry.required("trtype").asText()).isEqualTo(transport);
                    assertThat(entry.required("adrfam").asText()).isEqualTo("ipv6");
                    assertThat(entry.required("traddr").asText()).isEqualTo(Lab.IPV6_ADDRESS);
                    assertThat(entry.required("trsvcid").asInt()).isEqualTo(endpoint.port());
                });
        String device = lab.connect(endpoint, NQN).device();
        fill(lab, device);

        LinuxChecks.assertSameBytes(lab, device, "expected");
        LinuxChecks.assertSameBytes(lab, file, "expected");
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void discardFreesItsRangeAndNoOther(Lab lab) {
        String device = lab.connect(rdma, NQN).device();
        fill(lab, device);
        long before = allocatedBytes(lab);

        lab.output("blkdiscard -f -o 1M -l 2M %s; %s".formatted(device, expectZeroes(256, 512)));

        assertThat(allocatedBytes(lab)).isLessThanOrEqualTo(before - (2 << 20) + 4096);
        LinuxChecks.assertSameBytes(lab, device, "expected");
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2})
    void writeZeroesClearsItsRangeAndNoOther(int nsid, Lab lab) {
        String device = lab.connect(rdma, NQN).device(nsid);
        fill(lab, device);

        // fallocate fails where the kernel would have to write the zeroes itself.
        lab.output("""
                nvme write-zeroes %s --start-block 3 --block-count 4
                nvme write-zeroes %1$s --start-block 20 --block-count 0 --deac --force-unit-access
                fallocate --punch-hole -o 1M -l 1M %1$s
                """.formatted(device) + expectZeroes(3, 5) + expectZeroes(20, 1) + expectZeroes(256, 256));

        LinuxChecks.assertSameBytes(lab, device, "expected");
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void fuaAndFlushReachTheDiskUnderTheFile(Lab lab) {
        String device = lab.connect(rdma, NQN).device();
        fill(lab, device);
        assertThat(lab.output("cat /sys/block/%s/queue/{fua,write_cache}".formatted(device.substring(5))))
                .isEqualTo("1\nwrite back");
        String write = "nvme write " + device + " --start-block 0 --block-count 0 --data-size 4096 --data block";
        lab.output("head -c 4K /dev/urandom > block; sync");

        assertThat(flushesDuring(lab, write + " --force-unit-access")).isPositive();
        lab.output("dd if=%s iflag=direct bs=4K count=1 status=none | cmp - block".formatted(file));
        assertThat(flushesDuring(lab, write + "; nvme flush " + device)).isPositive();
        LinuxChecks.assertNoKernelErrors(lab);
    }

    /** mkfs.ext4 zeroes ranges, which tmpfs cannot do in place. */
    @Test
    void ext4OnATmpfsFileLeavesNoErrorInTheKernelLog(Lab lab) {
        String device = lab.connect(rdma, NQN).device(2);

        lab.output("""
                mkfs.ext4 -q -F -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 %s
                e2fsck -f -n %1$s
                mkfs.ext4 -q -F %1$s
                e2fsck -f -n %s
                """.formatted(device, TMPFS_FILE));

        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void nvmeCliReadsTheMandatoryLogs(Lab lab) {
        LinuxHost host = lab.connect(rdma, NQN);
        String controller = host.controller();
        JsonNode before = Json.from(lab, "nvme smart-log -o json " + controller);
        lab.output("dd if=/dev/zero of=%s oflag=direct bs=64K count=32 status=none".formatted(host.device()));
        JsonNode after = Json.from(lab, "nvme smart-log -o json " + controller);

        assertThat(after.required("critical_warning").asInt()).isZero();
        assertThat(growth(before, after, "host_write_commands")).isEqualTo(32);
        assertThat(growth(before, after, "data_units_written"))
                .as("2 MiB in units of 512,000 bytes")
                .isBetween(4L, 5L);
        assertThat(Json.from(lab, "nvme error-log -o json " + controller).required("errors"))
                .isNotEmpty()
                .allMatch(entry -> entry.required("error_count").asLong() == 0);
        assertThat(lab.output("nvme fw-log " + controller))
                .contains(lab.output("cat " + host.sysfsDirectory() + "/firmware_rev"));
        assertThat(lab.output("nvme effects-log --csi 0 " + controller)).contains("Identify", "Write Zeroes");
        assertThat(lab.output("nvme ana-log " + controller)).containsPattern("state\\s*:\\s*optimized");
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void nvmeCliGetsAndSetsTheMandatoryFeatures(Lab lab) {
        String controller = lab.connect(rdma, NQN, "--keep-alive-tmo 90").controller();
        String get = "nvme get-feature " + controller + " -f ";

        assertThat(lab.output("for id in 1 2 4 5 6 7 0xa 0xb 0xf; do " + get + "$id; done")
                        .lines())
                .filteredOn(line -> line.contains("Current value"))
                .hasSize(9);
        assertThat(featureValue(lab, get + "0xf")).isEqualTo(90_000);
        assertThat(featureValue(lab, get + "7")).as("two queues, zero-based").isEqualTo(0x1_0001);
        assertThat(featureValue(lab, get + "6")).isOne();
        lab.output("nvme set-feature %s -f 6 -v 0; nvme set-feature %1$s -f 4 -v 350".formatted(controller));
        assertThat(featureValue(lab, get + "6")).isZero();
        assertThat(featureValue(lab, get + "4")).isEqualTo(350);
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void keepAlivesHoldAnIdleConnectionBeyondItsTimeout(Lab lab) {
        // The first connection loads the target's code, so that the second is quick.
        lab.connect(rdma, NQN).close();
        LinuxHost host = lab.connect(rdma, NQN, "--keep-alive-tmo 10");

        // This test needs real time to pass.
        assertThat(lab.output("sleep 13; cat " + host.sysfsDirectory() + "/state"))
                .isEqualTo("live");
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void aWrongCommandGetsItsStatusAndChangesNothing(Lab lab) {
        LinuxHost host = lab.connect(rdma, NQN);
        String device = host.device();
        fill(lab, device);

        assertRefused(lab, "nvme write " + device + " -s 1023 -c 1 -z 8192 -d /dev/urandom", "LBA Out of Range");
        assertRefused(lab, "nvme admin-passthru " + host.controller() + " --opcode 0x7c", "Invalid Command Opcode");
        assertRefused(lab, "nvme get-feature " + host.controller() + " -f 0x33", "Invalid Field");

        LinuxChecks.assertSameBytes(lab, device, "expected");
    }

    @Test
    void aReadOnlyNamespaceRefusesEveryChange(Lab lab) {
        lab.output("cp " + readOnlyFile + " expected");
        String device = lab.connect(rdma, READ_ONLY_NQN).device();
        assertThat(lab.output("blockdev --getro " + device)).isEqualTo("1");

        // Passthrough commands bypass the kernel's own read-only check.
        for (String command :
                List.of("write -s 0 -c 0 -z 4096 -d /dev/zero", "write-zeroes -s 0 -c 0", "dsm -d -s 0 -b 1")) {
            assertRefused(lab, "nvme " + command + " " + device, "Write Protected");
        }

        LinuxChecks.assertSameBytes(lab, device, "expected");
        LinuxChecks.assertSameBytes(lab, readOnlyFile, "expected");
    }

    /** Fills the device with random bytes, which the file "expected" holds too. */
    private static void fill(Lab lab, String device) {
        lab.output("""
                head -c "$(blockdev --getsize64 %s)" /dev/urandom > expected
                dd if=expected of=%1$s oflag=direct conv=fsync bs=1M status=none
                """.formatted(device));
    }

    private static String expectZeroes(int firstBlock, int blockCount) {
        return "dd if=/dev/zero of=expected bs=4K seek=%d count=%d conv=notrunc status=none\n"
                .formatted(firstBlock, blockCount);
    }

    private long allocatedBytes(Lab lab) {
        return 512 * Long.parseLong(lab.output("stat -c %b " + file));
    }

    /** Counts the cache flushes of the disk under /scratch, which are the 16th number of its statistics. */
    private static long flushesDuring(Lab lab, String script) {
        return Long.parseLong(lab.output("""
                read -ra before < /sys/block/vda/stat
                { %s; } >&2
                read -ra after < /sys/block/vda/stat
                echo $((after[15] - before[15]))
                """.formatted(script)));
    }

    private static long growth(JsonNode before, JsonNode after, String counter) {
        return count(after, counter) - count(before, counter);
    }

    private static long count(JsonNode log, String counter) {
        return Long.parseLong(log.required(counter).asText().replace(",", ""));
    }

    private static long featureValue(Lab lab, String command) {
        return Long.parseLong(
                lab.output(command).replaceFirst("(?s).*Current value:(?:0x)?(\\p{XDigit}+).*", "$1"), 16);
    }

    private static void assertRefused(Lab lab, String command, String status) {
        Result result = lab.run(command);
        assertThat(result.status()).as(result.toString()).isNotZero();
        assertThat(result.stderr()).contains(status);
    }
}
