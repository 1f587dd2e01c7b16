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
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Runs discover, info, doctor, copy and perf against Linux's target and against ours. JVMs start slowly in the guest,
 * so the tests of each subclass share two: one runs the commands, and the other is our target.
 */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class OurHostTest {
    private static final String NQN_PREFIX = "nqn.2026-12.org.example:";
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
            checkIpv6(lab, "rdma");
        }

        /** Nested here to share the JVM that runs the commands. */
        @Nested
        class Authentication extends AuthenticationChecks {
            Authentication() {
                super(nvmf4j);
            }
        }
    }

    @LabTest(Fabric.SOFT_IWARP)
    static class OnSoftIwarpAndTcp extends OurHostTest {
        @Override
        List<String> transports() {
            return List.of("rdma", "tcp");
        }

        /**
         * {@link DoctorTest} covers SoftRoCE. For soft iWARP, doctor reports the counters of the underlying TCP
         * sockets.
         */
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

        /** The other TCP tests run without digests. */
        @ParameterizedTest
        @ValueSource(strings = {"--hdr-digest", "--data-digest", "--hdr-digest --data-digest"})
        void nvmetAcceptsOurDigests(String digests, Lab lab) {
            Nvmet nvmet = nvmetOnTcp(lab);

            checkCopy(lab, nvmet.uri() + " " + digests, nvmet.backingFile(), SMALL_BYTES);
            checkPerf(nvmet.uri() + " " + digests, "polled");
        }

        @Test
        void copyFindsNvmetsFileAndLinuxsDeviceToBeTheSameStorage(Lab lab) {
            Nvmet nvmet = nvmetOnTcp(lab);
            String file = nvmet.backingFile();
            checkCopy(lab, nvmet.uri().toString(), file, SMALL_BYTES);
            String device = lab.connect(nvmet.endpoint(), nvmet.nqn()).device();

            for (String ends : List.of(file + " %s", "%s " + file, device + " %s", "%s " + device)) {
                Result result = nvmf4j.attempt(
                        "copy " + ends.formatted(nvmet.uri()) + " --offset 1M --length 2M" + Nvmet.LONG_KEEP_ALIVE);
                assertThat(result.stderr()).as(ends).contains("the same storage");
            }
            LinuxChecks.assertSameBytes(lab, file, "in");
        }

        @Test
        void findsTheStateOfALaterAnaGroupOfNvmet(Lab lab) {
            Nvmet nvmet = nvmetOnTcp(lab);
            lab.afterwards("rmdir " + nvmet.portDirectory() + "/ana_groups/127");
            lab.output("""
                    mkdir %1$s/ana_groups/127
                    echo non-optimized > %1$s/ana_groups/127/ana_state
                    echo 127 > %2$s/namespaces/1/ana_grpid
                    """.formatted(nvmet.portDirectory(), nvmet.subsystemDirectory()));

            Result info = nvmf4j.run("info " + nvmet.uri() + Nvmet.LONG_KEEP_ALIVE + " --json");
            assertThat(Json.parse(info.stdout())
                            .requiredAt("/namespaces/0/ana_state")
                            .asText())
                    .isEqualTo("non-optimized");
        }

        @Test
        void reachesNvmetOverTcpAndIpv6(Lab lab) {
            checkIpv6(lab, "tcp");
        }

        private static Nvmet nvmetOnTcp(Lab lab) {
            return lab.nvmet(lab.newEndpoint().over("tcp"), SMALL_BYTES);
        }
    }

    CommandJvm nvmf4j;
    private ServeProcess target;
    private String directory;
    private final Map<String, Endpoint> listeners = new LinkedHashMap<>();

    List<String> transports() {
        return List.of("rdma");
    }

    /** An engine does not depend on the fabric, so only one subclass tries them all. */
    List<String> engines() {
        return List.of("io_uring");
    }

    /** Our target gets a listener for each transport, and a subsystem and a file for each engine. */
    @BeforeAll
    void start(Lab lab) {
        directory = lab.scratch();
        nvmf4j = new CommandJvm(lab);
        transports()
                .forEach(transport -> listeners.put(transport, lab.newEndpoint().over(transport)));
        StringBuilder toml = new StringBuilder(ServeProcess.listeners(listeners.values()));
        for (String engine : engines()) {
            toml.append("""
                    [[subsystem]]
                    nqn = '%1$s%2$s'
                    allow_any_host = true
                    [[subsystem.namespace]]
                    nsid = 1
                    backend = '%2$s.img'
                    engine = '%2$s'
                    size = %3$d
                    create = true
                    """.formatted(NQN_PREFIX, engine, SIZE_BYTES));
        }
        target = ServeProcess.startWithConfig(
                lab, listeners.get("rdma"), NQN_PREFIX + engines().getFirst(), toml.toString());
    }

    @AfterAll
    void stop() {
        target.stopWithoutWarnings();
    }

    @AfterEach
    void theKernelLoggedNoError(Lab lab, TestInfo test) {
        if (!test.getTags().contains(AuthenticationChecks.LOGS_KERNEL_ERRORS)) {
            LinuxChecks.assertNoKernelErrors(lab);
        }
    }

    @ParameterizedTest
    @MethodSource("transports")
    void usesNvmet(String transport, Lab lab) {
        Nvmet nvmet = lab.nvmet(lab.newEndpoint().over(transport), SIZE_BYTES);

        checkAll(lab, nvmet.endpoint(), nvmet.nqn(), nvmet.backingFile());
    }

    @ParameterizedTest
    @MethodSource("transportsAndEngines")
    void usesOurTarget(String transport, String engine, Lab lab) {
        Endpoint endpoint = listeners.get(transport);
        String file = directory + "/" + engine + ".img";
        assertThat(target.log().lines()).anyMatch(line -> line.contains(file) && line.contains("engine " + engine));

        if (engine.equals(engines().getFirst())) {
            checkAll(lab, endpoint, NQN_PREFIX + engine, file);
            DoctorTest.assertHealthy(nvmf4j, endpoint.uri(NQN_PREFIX + engine));
        } else { // An engine changes only how data reaches the file.
            checkCopy(lab, endpoint.uri(NQN_PREFIX + engine).toString(), file, SIZE_BYTES);
            checkPerf(endpoint.uri(NQN_PREFIX + engine).toString(), "polled");
        }
    }

    Stream<Arguments> transportsAndEngines() {
        return transports().stream()
                .flatMap(transport -> engines().stream().map(engine -> Arguments.of(transport, engine)));
    }

    private void checkAll(Lab lab, Endpoint endpoint, String nqn, String backingFile) {
        checkDiscover(lab, endpoint, nqn);
        checkInfo(lab, endpoint, nqn);
        checkCopy(lab, endpoint.uri(nqn).toString(), backingFile, SIZE_BYTES);
        for (String api : List.of("polled", "blocking", "async")) {
            checkPerf(endpoint.uri(nqn).toString(), api);
        }
    }

    void checkIpv6(Lab lab, String transport) {
        Nvmet nvmet = lab.nvmet(lab.newEndpoint(Lab.IPV6_ADDRESS).over(transport), SMALL_BYTES);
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
