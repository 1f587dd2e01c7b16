package io.nvmf4j.core.memory;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * How much memory a process may use.
 *
 * @param heapBytes the most that the Java heap may grow to
 * @param totalBytes for the heap and everything else: the machine's memory, or the lowest limit of its control groups
 */
public record MemoryLimits(long heapBytes, long totalBytes) {
    private static final String TOTAL = "MemTotal:";

    public static MemoryLimits ofProcess() {
        return new MemoryLimits(Runtime.getRuntime().maxMemory(), totalBytesUnder(Path.of("/")));
    }

    /** Reads /proc and the cgroups. The JDK's own figure needs jdk.management, and ignores parent groups. */
    static long totalBytesUnder(Path root) {
        LongStream machine = lines(root.resolve("proc/meminfo")).stream()
                .filter(line -> line.startsWith(TOTAL))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")) << 10);
        LongStream groups = lines(root.resolve("proc/self/cgroup")).stream()
                .flatMap(line -> limitFiles(root.resolve("sys/fs/cgroup"), line.split(":", 3)))
                .flatMap(file -> lines(file).stream())
                .filter(value -> value.matches("\\d{1,18}")) // No limit is "max", or a number of 19 digits.
                .mapToLong(Long::parseLong);
        return LongStream.concat(machine, groups).min().orElse(Long.MAX_VALUE);
    }

    /** The fields, from /proc/self/cgroup, are the hierarchy's id, its controllers (none for v2) and the path. */
    private static Stream<Path> limitFiles(Path mounts, String[] fields) {
        boolean unified = fields.length == 3 && fields[1].isEmpty();
        if (!unified && !(fields.length == 3 && fields[1].equals("memory"))) {
            return Stream.empty();
        }
        Path top = mounts.resolve(fields[1]);
        List<String> names = unified ? List.of("memory.max", "memory.high") : List.of("memory.limit_in_bytes");
        return Stream.iterate(Path.of(top + fields[2]), group -> group.startsWith(top), Path::getParent)
                .flatMap(group -> names.stream().map(group::resolve));
    }

    private static List<String> lines(Path file) {
        try {
            return Files.readAllLines(file);
        } catch (IOException _) {
            return List.of(); // A container sees only its own group, at the top.
        }
    }
}
