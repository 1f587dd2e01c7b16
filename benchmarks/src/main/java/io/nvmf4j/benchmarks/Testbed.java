package io.nvmf4j.benchmarks;

import java.nio.file.Path;

/** The programs that a benchmark runs, and the machines and cores that it runs them on. */
record Testbed(
        Path checkout,
        Path spdk,
        Path out,
        Shell host,
        Shell target,
        String address,
        int hostCpu,
        int targetCpu,
        int seconds) {
    /** The fabric of a row. */
    enum Fabric {
        RDMA,
        TCP
    }

    /** The same machines and cores, for another checkout. */
    Testbed withCheckout(Path other) {
        return new Testbed(other, spdk, out.resolve("other"), host, target, address, hostCpu, targetCpu, seconds);
    }

    boolean isOneMachine() {
        return host.equals(target);
    }

    /** The start of a command line that runs a whole process, with all its threads, on one core. */
    String pinned(int cpu, Fabric fabric) {
        String standIn = fabric == Fabric.RDMA && isOneMachine()
                ? "SHM_VERBS_DATA=skip LD_LIBRARY_PATH=" + Shell.quote(checkout.resolve("benchmarks/build/shm-verbs"))
                        + " "
                : "";
        return "env NVMF4J_NO_BUILD=1 " + standIn + "taskset -c " + cpu + " ";
    }

    String nvmf4j() {
        return Shell.quote(checkout.resolve("nvmf4j"));
    }

    /** A JVM with the flags of {@code nvmf4j}, which runs each line of its input as that command's arguments. */
    String commandLoop() {
        return Shell.quote(Path.of(System.getProperty("java.home"), "bin/java")) + " "
                + Shell.quote("@" + checkout.resolve("cli/src/main/jvm.options")) + " --module-path "
                + Shell.quote(checkout.resolve("cli/build/lib")) + " --add-modules ALL-MODULE-PATH --patch-module "
                + Shell.quote("io.nvmf4j.cli=" + checkout.resolve("benchmarks/build/classes"))
                + " --module io.nvmf4j.cli/io.nvmf4j.cli.PerfLoop";
    }

    String spdkProgram(String name, int cpu) {
        // Without hugepages SPDK needs to be told how much memory to take.
        return Shell.quote(spdk.resolve("build/bin/" + name)) + " --no-huge -s 1024 "
                + (name.equals("nvmf_tgt") ? "-m" : "-c") + " '[" + cpu + "]'";
    }
}
