package io.nvmf4j.initiator.internal.device;

import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.proto.Text;
import java.util.Collections;
import java.util.List;
import java.util.Properties;
import java.util.function.Supplier;

/** Chooses the I/O threads. All devices of a process share them, so their settings are system properties. */
final class IoThreads {
    static final String COUNT = "nvmf4j.ioThreads";
    static final String CPUS = "nvmf4j.ioCpus";

    private static final int MAX_DEFAULT = 8;
    private static final int MAX_COUNT = 1024;

    private IoThreads() {}

    /**
     * Gives the place of each thread that may be started.
     *
     * @throws IllegalArgumentException if a property has a bad value
     */
    static List<CpuPlacement> choose(Properties properties, int processors, Supplier<CpuTopology> machine) {
        String count = properties.getProperty(COUNT);
        String cpus = properties.getProperty(CPUS);
        if (cpus == null) {
            return anywhere(count == null ? Math.clamp(processors / 2, 1, MAX_DEFAULT) : parseCount(count));
        }
        List<CpuPlacement> pinned;
        try {
            pinned = machine.get().pin(CpuList.parse(cpus));
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("the system property " + CPUS + ": " + e.getMessage(), e);
        }
        if (count != null && parseCount(count) != pinned.size()) {
            throw new IllegalArgumentException("the system property " + CPUS
                    + " makes one thread for each of its CPUs, " + pinned.size() + " in all: leave " + COUNT + " out");
        }
        return pinned;
    }

    static List<CpuPlacement> anywhere(int count) {
        return Collections.nCopies(count, CpuPlacement.ANYWHERE);
    }

    private static int parseCount(String text) {
        int count = text.matches("\\d{1,4}") ? Integer.parseInt(text) : 0;
        if (count < 1 || count > MAX_COUNT) {
            throw new IllegalArgumentException("the system property " + COUNT + " must be a number from 1 to "
                    + MAX_COUNT + ", not " + Text.quote(text));
        }
        return count;
    }
}
