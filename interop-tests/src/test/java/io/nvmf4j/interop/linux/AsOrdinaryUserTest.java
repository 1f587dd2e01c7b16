package io.nvmf4j.interop.linux;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import io.nvmf4j.interop.lab.Fabric;
import io.nvmf4j.interop.lab.Lab;
import io.nvmf4j.interop.lab.LabTest;
import io.nvmf4j.interop.lab.Result;
import io.nvmf4j.interop.lab.Shell;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * An ordinary user runs nvmf4j, with a memlock limit of 8 MiB and in some tests without io_uring. The running targets
 * and the demo start through the launcher. The short commands share one JVM.
 */
@LabTest(Fabric.SOFT_ROCE)
class AsOrdinaryUserTest {
    private static final String DISK = "disk.img --size 8M --allow-any-host";

    private static CommandJvm nvmf4j;

    @BeforeAll
    static void start(Lab lab) {
        nvmf4j = new CommandJvm(lab, lab.unprivileged());
    }

    @Test
    void bothEndsFitTheMemlockLimitAndLogIt(Lab lab) {
        Shell user = lab.unprivileged();
        ServeProcess target = ServeProcess.start(user, lab.newEndpoint(), DISK);
        assertThat(target.log()).contains("sized to the memlock limit of 8 MiB: transfers of");

        user.output("head -c 8M /dev/urandom > in");
        nvmf4j.run("copy " + lab.scratch() + "/in " + target.uri() + CommandJvm.LONG_TIMEOUTS);
        LinuxChecks.assertSameBytes(lab, "disk.img", "in");

        // Asks for more than fits in the memlock limit, so that the host must reduce it.
        Result perf = nvmf4j.run("perf " + target.uri() + " --api async --queues 8 --depth 8 --queue-size 1024"
                + " --rw randrw --verify --overwrite --warmup 0 --time 1 --json" + CommandJvm.LONG_TIMEOUTS);
        JsonNode result = Json.parse(perf.stdout());
        assertThat(result.required("errors").asLong()).isZero();
        assertThat(result.required("verified").asLong()).isPositive();
        assertThat(perf.stderr()).containsPattern("using .+, to fit the memlock limit of 8 MiB");

        String device = lab.connect(target.endpoint(), target.nqn()).device();
        LinuxChecks.writeAndVerify(lab, device, 8 << 20);
        LinuxChecks.assertSameBytes(lab, device, "disk.img");
        LinuxChecks.assertNoKernelErrors(lab);
        assertThat(target.warnings()).isEmpty();
    }

    @Test
    void withoutIoUringTheTargetPicksAnotherEngineAndReportsIt(Lab lab) {
        blockIoUring(lab);

        ServeProcess target = ServeProcess.start(lab.unprivileged(), lab.newEndpoint(), DISK);

        assertThat(target.log()).contains("not using io_uring", "kernel.io_uring_disabled", "engine libaio");
        String device = lab.connect(target.endpoint(), target.nqn()).device();
        LinuxChecks.writeAndVerify(lab, device, 4 << 20);
        LinuxChecks.assertSameBytes(lab, device, "disk.img");
        LinuxChecks.assertNoKernelErrors(lab);
    }

    @Test
    void anEngineThatWasNamedFailsInstead(Lab lab) {
        blockIoUring(lab);

        Result result = nvmf4j.attempt("serve " + lab.scratch() + "/" + DISK + " --engine io_uring --listen "
                + lab.newEndpoint().uri());

        assertThat(result.status()).isEqualTo(1);
        assertThat(result.stdout()).isEmpty();
        assertThat(result.stderr().lines())
                .singleElement()
                .asString()
                .contains("cannot use io_uring", "kernel.io_uring_disabled");
    }

    @Test
    void selftestPassesAgainstNvmetAndNamesTheDevice(Lab lab) {
        String file = lab.scratch() + "/report.json";

        nvmf4j.run("selftest " + lab.nvmet(lab.newEndpoint(), 4 << 20).uri()
                + " --overwrite --time 1 --nr-io-queues 4 --report " + file + CommandJvm.LONG_TIMEOUTS);

        JsonNode report = Json.from(lab, "cat " + file);
        assertThat(report.required("steps").findValuesAsText("result")).containsOnly("passed");
        assertThat(report.requiredAt("/target/model").asText()).isEqualTo("Linux");
        assertThat(report.requiredAt("/versions/rdma_core").asText()).matches("\\d+\\.\\d+");
        JsonNode device = report.required("device");
        assertThat(device.required("name").asText()).isEqualTo("rxe0");
        assertThat(device.required("connected").asBoolean()).isTrue();
        assertThat(device.required("error_counters").has("retry_exceeded_err")).isTrue();
        assertThat(device.requiredAt("/other_counters/sent_pkts").asLong()).isPositive();
        assertThat(lab.kernelLog().lines()).noneMatch(line -> line.startsWith("WARNING:"));
    }

    @Test
    void theDemoUsesRdmaAndReportsIt(Lab lab) {
        String output = lab.unprivileged().output("nvmf4j demo");

        assertThat(output)
                .containsPattern("(?m)^transport +RDMA, because rxe0 ")
                .containsPattern("(?m)^verified +16 MiB")
                .contains("IOPS", "BlockDevice.open(URI.create(\"nvme+rdma://", "nvme connect -t rdma");
        LinuxChecks.assertNoKernelErrors(lab);
    }

    private static void blockIoUring(Lab lab) {
        lab.afterwards("sysctl kernel.io_uring_disabled=0");
        lab.output("sysctl kernel.io_uring_disabled=2");
    }
}
