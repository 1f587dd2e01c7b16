package io.nvmf4j.cli.target;

import static io.nvmf4j.cli.Running.LISTENER;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.cli.Cli;
import io.nvmf4j.cli.Running;
import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuTopology;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** With real threads. It needs two processors. */
class PinningTest {
    private static final String SUBSYSTEM =
            Running.subsystem("nqn.2026-12.org.example:vol", "allow_any_host = true") + Running.namespace(1, "mem:1M");

    private final int[] cpus = CpuAffinity.ofProcess().stream().toArray();

    @TempDir
    Path directory;

    @Test
    void eachCpuOfTheFileGetsAReactorAndOnlyARestartChangesThem() throws Exception {
        try (Running target = new Running(directory)) {
            target.write("[target]\ncpus = [" + cpus[1] + ", '" + cpus[0] + "']\n", LISTENER, SUBSYSTEM)
                    .start();

            assertThat(threadsOnOneCpu())
                    .containsExactlyInAnyOrder("nvmf4j-target-0 " + cpus[0], "nvmf4j-target-1 " + cpus[1]);
            int node =
                    CpuTopology.ofProcess().pin(CpuList.of(cpus[1])).getFirst().node();
            assertThat(Files.readString(Path.of("/proc/self/numa_maps"))).contains("prefer:" + node);
            Cli status = target.status();
            assertThat(status.json().get("/reactors/2/cpus")).isEqualTo(cpus[1] + "");
            assertThat(status.json().get("/reactors/2/node")).isEqualTo(node + "");

            assertThat(target.reload("[target]\ncpus = " + cpus[0] + "\n", LISTENER, SUBSYSTEM)
                            .err())
                    .contains("only a restart changes cpus");
        }
        Running.until(() -> threadsOnOneCpu().isEmpty());
    }

    @Test
    void theFlagReplacesBothKeysOfTheFile() throws Exception {
        try (Running target = new Running(directory)) {
            target.write("[target]\nreactors = 2\ncpus = '8190-8191'\n", LISTENER, SUBSYSTEM);
            target.start(Path.of("--config=" + target.file), "--cpus", cpus[1] + "");

            assertThat(threadsOnOneCpu()).containsExactly("nvmf4j-target-0 " + cpus[1]);
        }
        Running.until(() -> threadsOnOneCpu().isEmpty());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            cpus = "1-0"               | write 0-1
            cpus = "all"               | such as 0-3,8
            cpus = "0-999"             | at most 256 reactors
            cpus = "0-3"; reactors = 2 | leave reactors out, or make it 4
            """)
    void aMistakeInTheFileIsShownWithItsLine(String settings, String remedy) throws IOException {
        Running target =
                new Running(directory).write("[target]\n" + settings.replace(';', '\n') + "\n", LISTENER, SUBSYSTEM);
        Cli check = target.run("config", "check", target.file);
        assertThat(check.out() + check.err()).contains(remedy, "toml:2");
    }

    private static List<String> threadsOnOneCpu() throws IOException {
        List<String> found = new ArrayList<>();
        try (Stream<Path> tasks = Files.list(Path.of("/proc/self/task"))) {
            for (Path task : tasks.toList()) {
                try {
                    String nameAndCpus = Files.readString(task.resolve("status"))
                            .replaceFirst("(?s)Name:\\s+(\\V+).*Cpus_allowed_list:\\s+(\\S+).*", "$1 $2");
                    if (nameAndCpus.matches(".* \\d+")) {
                        found.add(nameAndCpus);
                    }
                } catch (IOException _) {
                    // The thread has ended.
                }
            }
        }
        return found;
    }
}
