package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.nvmf4j.interop.lab.Endpoint;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.LinuxHost;
import io.nvmf4j.interop.lab.Nvmet;
import io.nvmf4j.interop.lab.Result;
import java.net.URI;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs discover, info, doctor, copy and perf against Linux's target and against ours. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class OurHostTest {
    private static final long SIZE_BYTES = 24 << 20;
    private static final long SMALL_BYTES = 4 << 20;

    @LabTest(Fabric.SOFT_ROCE)
    static class OnSoftRoce extends OurHostTest {
        @Override
        List<String> engines() {
            return List.of("io_uring", "libaio", "file");
        }

        @Test
        void reachesNvmetOverIpv6(Lab lab) {
            checkIpv6(lab);
        }

        /** Here for the JVM, which takes longer to start than these tests to run. */
        @Nested
        class Authentication extends AuthenticationChecks {
            Authentication() {
                super(nvmf4j);
            }
        }
    }

    @LabTest(Fabric.SOFT_IWARP)
    static class OnSoftIwarp extends OurHostTest {
        /** {@link DoctorTest} does this on the other fabrics. Soft iWARP's counters are those of its TCP sockets. */
        @Test
        void doctorFindsNoFault(Lab lab) {
            assertThat(DoctorTest.assertHealthy(nvmf4j, "")
                            .at("/devices/0/ports/0/kind")
                            .asText())
                    .isEqualTo("iWARP");
            for (Endpoint endpoint :
                    List.of(lab.newEndpoint(), lab.newEndpoint(Lab.IPV6_ADDRESS).over("tcp"))) {
                JsonNode report = DoctorTest.assertHealthy(
                        nvmf4j, lab.nvmet(endpoint, SMALL_BYTES).uri());
                assertThat(report.required("counters").has("tcp_retransmits"))
                        .as(report.toString())
                        .isTrue();
            }
        }
    }

    @LabTest(Fabric.TCP)
    static class OnTcp extends OurHostTest {
        /** The other tests have the fourth setting. */
        @ParameterizedTest
        @ValueSource(strings = {"--hdr-digest", "--data-digest", "--hdr-digest --data-digest"})
        void nvmetAcceptsOurDigests(String digests, Lab lab) {
            Nvmet nvmet = lab.nvmet(SMALL_BYTES);

            checkCopy(lab, nvmet.uri() + " " + digests, nvmet.backingFile(), SMALL_BYTES);
            checkPerf(nvmet.uri() + " " + digests, "polled");
        }

        @Test
        void copyFindsNvmetsFileAndLinuxsDeviceToBeTheSameStorage(Lab lab) {
            Nvmet nvmet = lab.nvmet(SMALL_BYTES);
            String file = nvmet.backingFile();
            checkCopy(lab, nvmet.uri().toString(), file, SMALL_BYTES);
            String device = lab.connect(nvmet.endpoint(), nvmet.nqn()).device();

            for (String ends : List.of(file + " %s", "%s " + file, device + " %s", "%s " + device)) {
                Result result = nvmf4j.attempt(
                        "copy " + ends.formatted(nvmet.uri()) + " --offset 1M --length 2M" + CommandJvm.LONG_TIMEOUTS);
                assertThat(result.stderr()).as(ends).contains("the same storage");
            }
            LinuxChecks.assertSameBytes(lab, file, "in");
        }

        @Test
        void findsTheStateOfALaterAnaGroupOfNvmet(Lab lab) {
            Nvmet nvmet = lab.nvmet(SMALL_BYTES);
            lab.afterwards("rmdir " + nvmet.portDirectory() + "/ana_groups/127");
            lab.output("""
                    mkdir %1$s/ana_groups/127
                    echo non-optimized > %1$s/ana_groups/127/ana_state
                    echo 127 > %2$s/namespaces/1/ana_grpid
                    """.formatted(nvmet.portDirectory(), nvmet.subsystemDirectory()));

            Result info = nvmf4j.run("info " + nvmet.uri() + CommandJvm.LONG_TIMEOUTS + " --json");
            assertThat(Json.parse(info.stdout())
                            .requiredAt("/namespaces/0/ana_state")
                            .asText())
                    .isEqualTo("non-optimized");
        }

        @Test
        void reachesNvmetOverIpv6(Lab lab) {
            checkIpv6(lab);
        }
    }

    CommandJvm nvmf4j;

    /** An engine does not know the fabric, so one fabric tries them all. */
    List<String> engines() {
        return List.of("io_uring");
    }

    @BeforeAll
    void startCommands(Lab lab) {
        nvmf4j = new CommandJvm(lab);
    }

    @AfterEach
    void theKernelLoggedNoError(Lab lab, TestInfo test) {
        if (!test.getTags().contains(AuthenticationChecks.LOGS_KERNEL_ERRORS)) {
            LinuxChecks.assertNoKernelErrors(lab);
        }
    }

    @Test
    void usesNvmet(Lab lab) {
        Nvmet nvmet = lab.nvmet(SIZE_BYTES);

        checkAll(lab, nvmet.endpoint(), nvmet.nqn(), nvmet.backingFile());
    }

    @ParameterizedTest
    @MethodSource("engines")
    void usesOurTarget(String engine, Lab lab) {
        ServeProcess target = ServeProcess.start(
                lab, lab.newEndpoint(), "disk.img --allow-any-host --size " + SIZE_BYTES + " --engine " + engine);
        assertThat(target.log()).contains("engine " + engine);

        checkAll(lab, target.endpoint(), target.nqn(), "disk.img");
        if (engine.equals(engines().getFirst())) {
            DoctorTest.assertHealthy(nvmf4j, target.uri());
        }

        target.stopWithoutWarnings();
    }

    private void checkAll(Lab lab, Endpoint endpoint, String nqn, String backingFile) {
        checkDiscover(lab, endpoint, nqn);
        checkInfo(lab, endpoint, nqn);
        checkCopy(lab, endpoint.uri(nqn).toString(), backingFile, SIZE_BYTES);
        for (String api : List.of("polled", "blocking", "async")) {
            checkPerf(endpoint.uri(nqn).toString(), api);
        }
    }

    void checkIpv6(Lab lab) {
        Nvmet nvmet = lab.nvmet(lab.newEndpoint(Lab.IPV6_ADDRESS), SMALL_BYTES);
        checkDiscover(lab, nvmet.endpoint(), nvmet.nqn());
        checkCopy(lab, nvmet.uri().toString(), nvmet.backingFile(), SMALL_BYTES);
    }

    private void checkDiscover(Lab lab, Endpoint endpoint, String nqn) {
        JsonNode ours = json("discover " + endpoint.uri()).required("records");
        JsonNode linux = Json.from(lab, "nvme discover -k 120 -o json " + endpoint.nvmeOptions())
                .required("records");

        assertThat(entries(ours)).containsExactlyElementsOf(entries(linux));
        assertThat(ours)
                .anyMatch(entry -> URI.create(entry.required("uri").asText()).equals(endpoint.uri(nqn)));
    }

    private static List<List<String>> entries(JsonNode records) {
        return records.valueStream()
                .map(entry -> fields(entry, "trtype", "adrfam", "subtype", "portid", "trsvcid", "subnqn", "traddr"))
                .toList();
    }

    private void checkInfo(Lab lab, Endpoint endpoint, String nqn) {
        JsonNode ours = json("info " + endpoint.uri(nqn));
        assertThat(ours.required("namespaces")).hasSize(1);
        JsonNode namespace = ours.requiredAt("/namespaces/0");

        try (LinuxHost host = lab.connect(endpoint, nqn)) {
            String device = host.device();
            String[] controllerFields = {"subnqn", "sn", "mn", "fr", "ver", "mdts", "oncs", "vwc", "nn", "ioccsz"};
            assertThat(fields(ours, controllerFields))
                    .isEqualTo(fields(Json.from(lab, "nvme id-ctrl -o json " + host.controller()), controllerFields));
            String[] namespaceFields = {"nsze", "ncap", "flbas", "nmic"};
            assertThat(fields(namespace, namespaceFields))
                    .isEqualTo(fields(Json.from(lab, "nvme id-ns -o json " + device), namespaceFields));
            assertThat(lab.output("blockdev --getsize64 --getss %s; cat /sys/block/%s/uuid"
                                    .formatted(device, device.substring("/dev/".length())))
                            .lines())
                    .containsExactly(
                            namespace.required("size_bytes").asText(),
                            namespace.required("block_size").asText(),
                            namespace.required("uuid").asText());
        }
    }

    private static List<String> fields(JsonNode object, String... names) {
        return Stream.of(names)
                .map(name -> name + "=" + object.required(name).asText().strip())
                .toList();
    }

    /** The device is a URI and any options. */
    void checkCopy(Lab lab, String device, String backingFile, long sizeBytes) {
        lab.output("head -c " + sizeBytes + " /dev/urandom > in");

        json("copy " + lab.scratch() + "/in " + device);
        LinuxChecks.assertSameBytes(lab, backingFile, "in");

        json("copy " + device + " " + lab.scratch() + "/out");
        lab.output("cmp in out");
    }

    void checkPerf(String device, String api) {
        JsonNode result = json("perf " + device + " --api " + api
                + " --rw randrw --verify --overwrite --queues 2 --depth 16 --warmup 0 --time 1");

        assertThat(result.required("api").asText()).isEqualTo(api);
        assertThat(result.required("errors").asLong()).isZero();
        assertThat(result.required("mismatches").asLong()).isZero();
        assertThat(result.required("verified").asLong()).isPositive();
    }

    private JsonNode json(String command) {
        Result result = nvmf4j.run(command + CommandJvm.LONG_TIMEOUTS + " --json");
        assertThat(result.stderr()).as(command).doesNotContain("warning:", "error:");
        return Json.parse(result.stdout());
    }
}
