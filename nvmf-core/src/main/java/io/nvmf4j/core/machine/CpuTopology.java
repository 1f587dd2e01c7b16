package io.nvmf4j.core.machine;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/**
 * The CPUs and NUMA nodes of a machine, as far as a process may use them. It decides where reactors go.
 *
 * @param allowed the CPUs on which the process may run
 * @param processors how many of them it can keep busy, which is fewer under a cgroup's CPU quota
 * @param nodes the allowed CPUs of each node that has some
 */
public record CpuTopology(CpuList online, CpuList allowed, int processors, SortedMap<Integer, CpuList> nodes) {
    /** It reads sysfs. Do not call it on a pinned thread, where the JDK counts one processor. */
    public static CpuTopology ofProcess() {
        return read(
                Path.of("/sys"), CpuAffinity.ofProcess(), Runtime.getRuntime().availableProcessors());
    }

    /** A machine with these CPUs, about whose nodes nothing is known. */
    public static CpuTopology of(CpuList cpus) {
        return new CpuTopology(cpus, cpus, cpus.size(), Collections.emptySortedMap());
    }

    public static CpuTopology read(Path sysfs, CpuList allowed, int processors) {
        Path system = sysfs.resolve("devices/system");
        SortedMap<Integer, CpuList> nodes = new TreeMap<>();
        list(system.resolve("node/online")).stream().forEach(node -> {
            CpuList cpus = list(system.resolve("node/node" + node + "/cpulist")).within(allowed);
            if (!cpus.isEmpty()) {
                nodes.put(node, cpus);
            }
        });
        CpuList online = list(system.resolve("cpu/online"));
        return new CpuTopology(online.isEmpty() ? allowed : online, allowed, processors, nodes);
    }

    private static CpuList list(Path file) {
        try {
            return CpuList.parse(Files.readString(file));
        } catch (IOException | IllegalArgumentException _) {
            return CpuList.EMPTY; // The kernel has no NUMA support, sysfs is hidden, or the node has only memory.
        }
    }

    /**
     * Places one reactor on each of these CPUs.
     *
     * @throws IllegalArgumentException if the process cannot run on one of them
     */
    public List<CpuPlacement> pin(CpuList cpus) {
        CpuList forbidden = cpus.without(allowed);
        CpuList offline = forbidden.without(online);
        if (!offline.isEmpty()) {
            throw new IllegalArgumentException(
                    "this machine has no online " + describe(offline) + ": choose among " + allowed);
        }
        if (!forbidden.isEmpty()) {
            throw new IllegalArgumentException("this process may not run on " + describe(forbidden) + ": choose among "
                    + allowed + ", or allow more (taskset, CPUAffinity= and AllowedCPUs= in a systemd unit,"
                    + " --cpuset-cpus for Docker)");
        }
        return cpus.stream()
                .mapToObj(cpu -> new CpuPlacement(CpuList.of(cpu), nodeOf(cpu), true))
                .toList();
    }

    /**
     * Deals reactors out to the nodes, in proportion to their CPUs. With fewer reactors than nodes, some NIC could be left
     * without a near one, so the kernel's scheduler decides.
     */
    public List<CpuPlacement> spread(int reactors) {
        if (nodes.size() < 2 || reactors < nodes.size()) {
            return Collections.nCopies(reactors, CpuPlacement.ANYWHERE);
        }
        List<CpuPlacement> choices = nodes.entrySet().stream()
                .map(node -> new CpuPlacement(node.getValue(), node.getKey(), false))
                .toList();
        List<CpuPlacement> placed = new ArrayList<>(choices);
        Comparator<CpuPlacement> byReactorsPerCpu = Comparator.comparingDouble(node ->
                (Collections.frequency(placed, node) + 1.0) / node.cpus().size());
        while (placed.size() < reactors) {
            placed.add(Collections.min(choices, byReactorsPerCpu));
        }
        return List.copyOf(placed);
    }

    private int nodeOf(int cpu) {
        return nodes.entrySet().stream()
                .filter(node -> node.getValue().contains(cpu))
                .map(Map.Entry::getKey)
                .findFirst()
                .orElse(CpuPlacement.NO_NODE);
    }

    private static String describe(CpuList cpus) {
        return (cpus.size() == 1 ? "CPU " : "CPUs ") + cpus;
    }
}
