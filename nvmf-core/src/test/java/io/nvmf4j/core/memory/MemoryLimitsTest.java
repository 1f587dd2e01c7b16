package io.nvmf4j.core.memory;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class MemoryLimitsTest {
    @TempDir
    Path root;

    private void write(String file, String text) throws IOException {
        Files.createDirectories(root.resolve(file).getParent());
        Files.writeString(root.resolve(file), text + "\n");
    }

    @BeforeEach
    void machine() throws IOException {
        write("proc/meminfo", "MemTotal:        1048576 kB\nMemFree:            1024 kB");
    }

    @Test
    void withoutALimitItIsTheMachinesMemory() throws IOException {
        write("proc/self/cgroup", "4:memory:/\n0::/");
        write("sys/fs/cgroup/memory.max", "max");
        write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");

        assertThat(MemoryLimits.totalBytesUnder(root)).isEqualTo(1 << 30);
    }

    @Test
    void theLimitOfAParentGroupCounts() throws IOException {
        write("proc/self/cgroup", "0::/system.slice/nvmf4j.service");
        write("sys/fs/cgroup/system.slice/nvmf4j.service/memory.max", "8000000");
        write("sys/fs/cgroup/system.slice/memory.high", "5000000");

        assertThat(MemoryLimits.totalBytesUnder(root)).isEqualTo(5_000_000);
    }

    @Test
    void aContainerFindsItsLimitAtTheTop() throws IOException {
        write("proc/self/cgroup", "4:memory:/docker/1f2e\n1:cpu:/docker/1f2e");
        write("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000000");

        assertThat(MemoryLimits.totalBytesUnder(root)).isEqualTo(7_000_000);
    }
}
