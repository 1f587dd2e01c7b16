package io.nvmf4j.core.machine;

/**
 * Where a reactor runs, and where its memory lies.
 *
 * @param cpus empty if it may run wherever the process may
 * @param node the NUMA node of those CPUs, or {@link #NO_NODE}
 * @param pinned whether a user gave it its one CPU, so that it must not run if it cannot have it
 */
public record CpuPlacement(CpuList cpus, int node, boolean pinned) {
    public static final int NO_NODE = -1;
    public static final CpuPlacement ANYWHERE = new CpuPlacement(CpuList.EMPTY, NO_NODE, false);
}
