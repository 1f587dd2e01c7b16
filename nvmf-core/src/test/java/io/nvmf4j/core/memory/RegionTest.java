package io.nvmf4j.core.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.os.Libc;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** Asks the kernel what it was told. It needs one with NUMA and transparent huge pages built in. */
class RegionTest {
    private static final long LARGE_BYTES = (3 << 20) + Region.PAGE_BYTES;

    private final List<Region> regions = new ArrayList<>();

    @AfterEach
    void free() {
        regions.forEach(Region::free);
    }

    @Test
    void aLargeRegionIsAlignedButGetsHugePagesOnlyWhenItIsToBePinned() throws IOException {
        Region region = allocate(LARGE_BYTES, -1);
        assertThat(region.address() % (2 << 20)).isZero();
        assertThat(region.sizeBytes()).isEqualTo(LARGE_BYTES);
        assertThat(flags(region)).contains("nh").doesNotContain("hg");

        region.preferHugePages();
        assertThat(flags(region)).contains("hg").doesNotContain("nh");
        region.segment().fill((byte) 1);
    }

    @Test
    void noRegionIsCopiedByAFork() throws IOException {
        assertThat(flags(allocate(1, -1))).contains("dc");
        assertThat(flags(allocate(LARGE_BYTES, -1))).contains("dc");
    }

    @Test
    void aligningLeavesNothingMapped() throws IOException {
        long beforeKib = mappedKib();
        for (int i = 0; i < 1000; i++) {
            Region.allocate(LARGE_BYTES).free();
        }
        assertThat(mappedKib() - beforeKib).isLessThan(400 << 10); // The JVM itself may map an arena or two.
    }

    @Test
    void aRegionPrefersItsNode() throws IOException {
        int node = CpuTopology.ofProcess().nodes().lastKey();
        assertThat(policy(allocate(LARGE_BYTES, node))).isEqualTo("prefer:" + node);
    }

    @Test
    void aNodeThatTheKernelRefusesDoesNoHarm() throws IOException {
        Region region = allocate(LARGE_BYTES, 1023);
        region.segment().fill((byte) 1);
        assertThat(policy(region)).isEqualTo("default");
    }

    @Test
    void thePageSizeIsTheKernels() throws IOException {
        assertThat(field(allocate(1, -1), "KernelPageSize:")).containsExactly(Libc.PAGE_BYTES / 1024 + "", "kB");
    }

    private Region allocate(long sizeBytes, int node) throws IOException {
        regions.add(Region.allocate(sizeBytes, node));
        return regions.getLast();
    }

    private static List<String> flags(Region region) throws IOException {
        return field(region, "VmFlags:");
    }

    private static List<String> field(Region region, String name) throws IOException {
        return words(lines("smaps").stream()
                .dropWhile(
                        line -> !line.matches("\\p{XDigit}+-.*") || hex(line.split("[- ]", 3)[1]) <= region.address())
                .filter(line -> line.startsWith(name))
                .findFirst()
                .orElseThrow());
    }

    private static String policy(Region region) throws IOException {
        return words(lines("numa_maps").reversed().stream()
                        .filter(line -> hex(line.substring(0, line.indexOf(' '))) <= region.address())
                        .findFirst()
                        .orElseThrow())
                .getFirst();
    }

    private static long mappedKib() throws IOException {
        String line = lines("status").stream()
                .filter(each -> each.startsWith("VmSize:"))
                .findFirst()
                .orElseThrow();
        return Long.parseLong(words(line).getFirst());
    }

    /** All but the first. */
    private static List<String> words(String line) {
        return List.of(line.strip().split("\\s+", 2)[1].split("\\s+"));
    }

    private static long hex(String digits) {
        return Long.parseUnsignedLong(digits, 16);
    }

    private static List<String> lines(String file) throws IOException {
        return Files.readAllLines(Path.of("/proc/self", file));
    }
}
