package io.nvmf4j.backends.file;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Engine;
import io.nvmf4j.backends.TestReactor;
import io.nvmf4j.core.machine.CpuAffinity;
import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.machine.CpuTopology;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The threads that the kernel starts for io_uring. It needs two processors. */
final class UringWorkersTest extends WithFiles {
    @Test
    void theyStayOffThePinnedReactorsCpu() throws Exception {
        CpuList all = CpuAffinity.ofProcess();
        CpuPlacement placement = CpuTopology.ofProcess().pin(all).getFirst();
        try (ExecutorService newThread = Executors.newSingleThreadExecutor()) {
            assertThat(newThread.submit(() -> workerCpusAfterAWrite(placement)).get())
                    .containsOnly(all.without(placement.cpus()));
        }
    }

    /** On tmpfs every write goes to a worker. */
    private List<CpuList> workerCpusAfterAWrite(CpuPlacement placement) throws IOException {
        try (FileBackend backend = open(tmpfs, Engine.IO_URING);
                var _ = CpuAffinity.confine(placement);
                TestReactor io = new TestReactor(backend)) {
            assertThat(io.write(0, BLOCK, false)).isZero();
            return cpusOf("iou-wrk-" + Path.of("/proc/thread-self").toRealPath().getFileName());
        }
    }

    private static List<CpuList> cpusOf(String threadName) throws IOException {
        List<CpuList> found = new ArrayList<>();
        try (Stream<Path> tasks = Files.list(Path.of("/proc/self/task"))) {
            for (Path task : tasks.toList()) {
                try {
                    String status = Files.readString(task.resolve("status"));
                    if (status.startsWith("Name:\t" + threadName + "\n")) {
                        found.add(CpuList.parse(status.replaceFirst("(?s).*Cpus_allowed_list:\\s+(\\S+).*", "$1")));
                    }
                } catch (IOException _) {
                    // The thread has ended.
                }
            }
        }
        return found;
    }
}
