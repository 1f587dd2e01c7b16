package io.nvmf4j.interop.lab;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tests the lab harness itself. */
@LabTest(Fabric.SOFT_ROCE)
class HarnessTest {
    private static Lab classLab;
    private static GuestProcess classProcess;

    @BeforeAll
    static void startSomethingForTheWholeClass(Lab lab) {
        classLab = lab;
        classProcess = lab.start("sleep infinity");
    }

    @Test
    void aClassKeepsItsOwnLab(Lab lab) {
        assertThat(lab.scratch()).isNotEqualTo(classLab.scratch());
        assertThat(lab.output("cat /proc/" + classProcess.pid() + "/comm")).isEqualTo("sleep");
    }

    @Test
    void aScriptGivesItsStatusAndBothStreams(Lab lab) {
        String awkward = "it's $HOME \"é\" \\";
        Result result = lab.run("echo " + Shell.quote(awkward) + "; echo oops >&2; exit 7");
        assertThat(result.status()).isEqualTo(7);
        assertThat(result.stdout()).isEqualTo(awkward + "\n");
        assertThat(result.stderr()).isEqualTo("oops\n");
    }

    @Test
    void aFailureInsideAPipelineFailsTheScript(Lab lab) {
        assertThatThrownBy(() -> lab.output("cat missing | cat\necho unreached"))
                .hasMessageContainingAll("status 1", "No such file");
    }

    @Test
    void aBackgroundProcessReceivesSignals(Lab lab) {
        GuestProcess process = lab.start("trap 'echo bye; exit 3' INT; echo ready now; sleep infinity & wait");
        assertThat(process.awaitLine("^ready")).isEqualTo("ready now");
        process.signal("INT");
        assertThat(process.await().status()).isEqualTo(3);
        assertThat(process.stdout()).endsWith("bye\n");
    }

    @Test
    void waitingForALineEndsWithTheProcess(Lab lab) {
        assertThatThrownBy(() -> lab.start("echo broken >&2; exit 2").awaitLine("^ready"))
                .hasMessageContainingAll("status 2", "--- stderr\nbroken");
    }

    @Test
    void aProcessThatMissesItsDeadlineCanBeKilled(Lab lab) {
        GuestProcess process = lab.start("sleep infinity");
        assertThatThrownBy(() -> process.await(Duration.ofMillis(50))).hasMessageContaining("sleep infinity");
        process.close();
        assertThat(process.await().status()).isEqualTo(128 + 9);
    }

    @Test
    void theKernelLogStartsAtItsMark(Lab lab) {
        lab.output("echo '<11>before' > /dev/kmsg");
        KernelLog log = lab.markKernelLog();
        lab.output("echo '<14>news' > /dev/kmsg; echo '<11>trouble' > /dev/kmsg");
        assertThat(log.lines()).contains("news", "trouble").doesNotContain("before");
        assertThat(log.errors()).containsExactly("trouble");
        assertThat(lab.kernelLog().errors()).containsExactly("before", "trouble");
    }

    @Test
    void theOrdinaryUserHasAMemlockLimitAndCanRunJava(Lab lab) {
        Shell user = lab.unprivileged();
        assertThat(user.output("id -un; ulimit -Hl; ulimit -Sl; grep CapEff /proc/self/status"))
                .isEqualTo("tester\n8192\n8192\nCapEff:\t0000000000000000");
        assertThat(user.output("command -v nvmf4j"))
                .isEqualTo(Checkout.root().resolve("nvmf4j").toString());
        assertThat(user.output("\"$JAVA_HOME/bin/java\" --version")).contains(" 25");
    }

    @Test
    void scratchIsExt4AndTakesDirectIo(Lab lab) {
        assertThat(lab.unprivileged().output("""
                dd if=/dev/zero of=file bs=4k count=4 oflag=direct
                findmnt -n -o FSTYPE -T file
                """)).isEqualTo("ext4");
    }

    @Test
    void aFailureNamesLogsThatHoldTheOutput(Lab lab) {
        lab.output("echo evidence");
        String message = lab.withLogs(new AssertionError("wrong")).getMessage();
        assertThat(message).startsWith("wrong\n");
        assertThat(message.lines().skip(1).map(line -> Path.of(line.substring(line.indexOf('/')))))
                .satisfiesExactly(
                        scripts -> assertThat(scripts.resolve("002.out")).hasContent("evidence"),
                        kernelLog -> assertThat(kernelLog).isNotEmptyFile());
    }
}
