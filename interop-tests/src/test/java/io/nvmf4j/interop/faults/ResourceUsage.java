package io.nvmf4j.interop.faults;

import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/**
 * The resources that a process holds. Two counts are compared to find a leak.
 *
 * @param reactors the reactor threads, which last as long as a target or a device
 * @param otherThreads the JVM's threads and pooled threads, which end some time after their last task
 */
record ResourceUsage(int descriptors, int reactors, int otherThreads, int poolPages) {
    /** More threads than the thread pools ever have at once under this load. */
    private static final int SPARE_THREADS = 24;

    static ResourceUsage take(int poolPages) throws IOException {
        List<String> threads = Thread.getAllStackTraces().keySet().stream()
                .map(Thread::getName)
                .toList();
        int reactors = (int) threads.stream()
                .filter(name -> name.matches("nvmf4j-(host|target)-.*"))
                .count();
        return new ResourceUsage(countDescriptors(), reactors, threads.size() - reactors, poolPages);
    }

    static ResourceUsage parse(String text) {
        int[] numbers =
                Arrays.stream(text.split("\\D+")).mapToInt(Integer::parseInt).toArray();
        return new ResourceUsage(numbers[0], numbers[1], numbers[2], numbers[3]);
    }

    /** Reads a private field, because no public method shows the use of the buffer pools. */
    static Object field(Object owner, String name) throws ReflectiveOperationException {
        Field field = owner.getClass().getDeclaredField(name);
        field.setAccessible(true);
        return field.get(owner);
    }

    boolean showsNoLeakSince(ResourceUsage before) {
        return descriptors <= before.descriptors
                && reactors == before.reactors
                && otherThreads <= before.otherThreads + SPARE_THREADS
                && poolPages == 0;
    }

    @Override
    public String toString() {
        return "%d descriptors, %d reactors, %d other threads, %d pool pages in use"
                .formatted(descriptors, reactors, otherThreads, poolPages);
    }

    /** Leaves out jars, which the JVM opens when it first needs them. */
    private static int countDescriptors() throws IOException {
        int count = 0;
        try (Stream<Path> links = Files.list(Path.of("/proc/self/fd"))) {
            for (Path link : links.toList()) {
                try {
                    count += Files.readSymbolicLink(link).toString().endsWith(".jar") ? 0 : 1;
                } catch (NoSuchFileException _) {
                    // It has just been closed.
                }
            }
        }
        return count;
    }
}
