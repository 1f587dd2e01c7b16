package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.LinuxHost;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Linux uses {@code nvmf4j serve FILE} as a disk. The tests of each subclass share one target. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class LinuxHostTest {
    private static final long SIZE_BYTES = 24 << 20;

    @LabTest(Fabric.SOFT_ROCE)
    @TestMethodOrder(MethodOrderer.OrderAnnotation.class)
    static class OnSoftRoce extends LinuxHostTest {
        @Test
        void compareCopyAndReservationsWork(Lab lab) {
            LinuxHost host = lab.connect(target.endpoint(), target.nqn());
            String device = host.device();

            ClusterChecks.compareAndCopy(lab, device, file);
            ClusterChecks.oneHostFencesAnother(lab, target, host, device, state);
        }

        /** This runs first, because io_uring pins the buffer pool once more after some thousand transfers. */
        @Test
        @Order(1)
        void withSharedReceivesAFurtherQueuePinsAtMost64KiB(Lab lab) {
            SharedReceiveChecks.aFurtherQueuePinsAtMost64KiB(lab, target);
        }

        @Test
        void theSharedReceivesOutliveResetsUnderLoad(Lab lab) {
            SharedReceiveChecks.theyOutliveResetsUnderLoad(lab, target);
        }
    }

    @LabTest(Fabric.SOFT_IWARP)
    static class OnSoftIwarpAndTcp extends LinuxHostTest {
        @Override
        List<String> transports() {
            return List.of("rdma", "tcp");
        }

        /**
         * The other TCP tests run without digests. Linux refuses a target that does not grant the digests it asked for.
         */
        @ParameterizedTest
        @ValueSource(strings = {"--hdr-digest", "--data-digest", "--hdr-digest --data-digest"})
        void dataSurvivesDigests(String digests, Lab lab) {
            String device =
                    lab.connect(listeners.get("tcp"), target.nqn(), digests).device();

            LinuxChecks.writeAndVerify(lab, device, 8 << 20);

            LinuxChecks.assertSameBytes(lab, device, file);
        }
    }

    ServeProcess target;
    String file;
    String state;
    String control;
    final Map<String, Endpoint> listeners = new LinkedHashMap<>();

    List<String> transports() {
        return List.of("rdma");
    }

    @BeforeAll
    void serve(Lab lab) {
        file = lab.scratch() + "/disk.img";
        state = lab.scratch() + "/state";
        control = lab.scratch() + "/control";
        lab.output("truncate -s " + SIZE_BYTES + " " + file);
        transports()
                .forEach(transport -> listeners.put(transport, lab.newEndpoint().over(transport)));
        String tcp = listeners.containsKey("tcp")
                ? " --listen " + listeners.get("tcp").uri()
                : "";
        target = ServeProcess.start(
                lab,
                listeners.get("rdma"),
                file + " --allow-any-host --state-dir " + state + " --control " + control + tcp);
    }

    @AfterEach
    void theKernelLoggedNoError(Lab lab) {
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @AfterAll
    void stop() {
        target.stopWithoutWarnings();
    }

    @ParameterizedTest
    @MethodSource("transports")
    void discoveryListsTheSubsystem(String transport, Lab lab) {
        JsonNode log = Json.from(
                lab, "nvme discover -k 120 -o json " + listeners.get(transport).nvmeOptions());

        assertThat(log.required("records"))
                .filteredOn(entry -> entry.required("subtype").asText().equals("nvme subsystem"))
                .hasSize(listeners.size())
                .filteredOn(entry -> entry.required("trtype").asText().equals(transport))
                .singleElement()
                .satisfies(entry -> {
                    assertThat(entry.required("subnqn").asText()).isEqualTo(target.nqn());
                    assertThat(entry.required("adrfam").asText()).isEqualTo("ipv4");
                    assertThat(entry.required("traddr").asText()).isEqualTo(Lab.ADDRESS);
                    assertThat(entry.required("trsvcid").asInt())
                            .isEqualTo(listeners.get(transport).port());
                });
    }

    @ParameterizedTest
    @MethodSource("transports")
    void fioVerifiesOnSeveralQueuesAndTheFileEqualsTheDevice(String transport, Lab lab) {
        LinuxHost host = lab.connect(listeners.get(transport), target.nqn());
        assertThat(lab.output("cat " + host.sysfsDirectory() + "/queue_count"))
                .as("the admin queue, and one for each processor")
                .isEqualTo("3");
        RdmaCounts before = RdmaCounts.at(lab, control);

        LinuxChecks.writeAndVerify(lab, host.device(), SIZE_BYTES);

        if (transport.equals("rdma")) {
            RdmaCounts after = RdmaCounts.at(lab, control);
            // On iWARP each queue has a protection domain of its own, so it can share no receives.
            boolean shares = lab.fabric() == Fabric.SOFT_ROCE;
            assertThat(after.since(before, "shared_receives") > 0).isEqualTo(shares);
            assertThat(!SharedReceiveChecks.inUse(lab).isEmpty()).isEqualTo(shares);
            assertThat(after.since(before, "invalidations")).isPositive();
            assertThat(after.since(before, "errors")).isZero();
        }
        LinuxChecks.assertSameBytes(lab, host.device(), file);
    }

    @ParameterizedTest
    @MethodSource("transports")
    void ext4IsMadeAndFilledAndPassesFsck(String transport, Lab lab) {
        String device = lab.connect(listeners.get(transport), target.nqn()).device();
        lab.afterwards("! mountpoint -q mnt || umount mnt");

        lab.output("""
                mkfs.ext4 -q -F -m 0 %s
                mkdir mnt tree
                head -c 3000001 /dev/urandom > tree/large
                head -c 500000 /dev/urandom | split -b 5003 - tree/small-
                mount %1$s mnt
                cp -r tree mnt/
                cat /dev/urandom > mnt/filler 2> full || grep -q 'No space left' full
                umount mnt
                e2fsck -f -n %1$s
                mount -o ro %1$s mnt
                diff -r tree mnt/tree
                umount mnt
                """.formatted(device));

        LinuxChecks.assertSameBytes(lab, device, file);
    }

    @ParameterizedTest
    @MethodSource("transports")
    void dataSurvivesAResetAndADisconnect(String transport, Lab lab) {
        LinuxHost first = lab.connect(listeners.get(transport), target.nqn());
        String readBack = "dd if=%s iflag=direct bs=1M count=2 status=none | cmp - data";
        lab.output("""
                head -c 2M /dev/urandom > data
                dd if=data of=%s oflag=direct bs=1M count=1 status=none
                nvme reset %s
                dd if=data of=%1$s oflag=direct bs=1M skip=1 seek=1 status=none
                """.formatted(first.device(), first.controller()));
        assertThat(lab.output("cat " + first.sysfsDirectory() + "/state")).isEqualTo("live");
        lab.output(readBack.formatted(first.device()));

        first.close();

        assertThat(lab.run("test -e " + first.controller()).status()).isEqualTo(1);
        lab.output(readBack.formatted(
                lab.connect(listeners.get(transport), target.nqn()).device()));
    }
}
