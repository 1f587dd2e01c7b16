package io.nvmf4j.core.machine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** On a made-up sysfs: two sockets whose threads are numbered as on a Xeon, and a node with only memory. */
class CpuTopologyTest {
    @TempDir
    Path sysfs;

    @BeforeEach
    void makeMachine() throws IOException {
        write("cpu/online", "0-14");
        write("node/online", "0,2-3");
        write("node/node0/cpulist", "0-3,8-11");
        write("node/node2/cpulist", "4-7,12-14");
        write("node/node3/cpulist", "");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            0-3,8        | 0-3,8
            ' 8, 0 - 3 ' | 0-3,8
            1,2,2,3-3    | 1-3
            63-64,8191   | 63-64,8191
            """)
    void aListIsReadAndWrittenAsLinuxDoes(String text, String written) {
        assertThat(CpuList.parse(text)).hasToString(written);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ''           | such as 0-3,8
            0,           | such as 0-3,8
            0x3          | such as 0-3,8
            -1           | such as 0-3,8
            0 1          | such as 0-3,8
            99999999999  | such as 0-3,8
            3-1          | write 1-3
            0-999999999  | from 0 to 8191
            """)
    void anythingElseIsRefused(String text, String remedy) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> CpuList.parse(text))
                .withMessageContaining(remedy);
    }

    @Test
    void aPinnedReactorHasOneCpuAndItsNode() {
        assertThat(allowing("0-14").pin(CpuList.parse("3-4,8")))
                .containsExactly(
                        new CpuPlacement(CpuList.of(3), 0, true),
                        new CpuPlacement(CpuList.of(4), 2, true),
                        new CpuPlacement(CpuList.of(8), 0, true));
    }

    @Test
    void cpusThatTheProcessCannotUseAreRefusedWithTheRemedy() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> allowing("0-7").pin(CpuList.parse("7,15")))
                .withMessage("this machine has no online CPU 15: choose among 0-7");
        assertThatIllegalArgumentException()
                .isThrownBy(() -> allowing("0-7").pin(CpuList.parse("6-9")))
                .withMessageContainingAll("may not run on CPUs 8-9", "choose among 0-7", "CPUAffinity=");
    }

    @Test
    void reactorsAreSpreadOverTheNodesInProportionToTheirAllowedCpus() {
        var first = new CpuPlacement(CpuList.parse("0-3,8-9"), 0, false);
        var second = new CpuPlacement(CpuList.parse("4-5"), 2, false);
        assertThat(allowing("0-5,8-9").spread(2)).containsExactly(first, second);
        assertThat(allowing("0-5,8-9").spread(4)).containsExactlyInAnyOrder(first, first, first, second);
    }

    @Test
    void theSchedulerDecidesIfThereIsOneNodeOrTooFewReactors() {
        assertThat(allowing("0-3").spread(2)).containsExactly(CpuPlacement.ANYWHERE, CpuPlacement.ANYWHERE);
        assertThat(allowing("0-14").spread(1)).containsExactly(CpuPlacement.ANYWHERE);
    }

    @Test
    void pinningNeedsNoSysfs() {
        CpuTopology hidden = CpuTopology.read(sysfs.resolve("missing"), CpuList.of(0, 1), 2);
        assertThat(hidden.pin(CpuList.of(1)))
                .containsExactly(new CpuPlacement(CpuList.of(1), CpuPlacement.NO_NODE, true));
    }

    private CpuTopology allowing(String cpus) {
        return CpuTopology.read(sysfs, CpuList.parse(cpus), 16);
    }

    private void write(String name, String text) throws IOException {
        Path file = sysfs.resolve("devices/system").resolve(name);
        Files.createDirectories(file.getParent());
        Files.writeString(file, text + "\n");
    }
}
