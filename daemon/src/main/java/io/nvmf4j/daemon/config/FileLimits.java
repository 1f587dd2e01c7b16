package io.nvmf4j.daemon.config;

import io.nvmf4j.proto.Text;

/** How much a configuration file may hold, in either format. */
final class FileLimits {
    static final int FILE_BYTES = 16 << 20;
    static final int NESTING = 16;

    /** Linux's longest path. */
    static final int VALUE_CHARACTERS = 4096;

    static final String TOO_DEEP = "tables and lists are nested over " + NESTING
            + " deep, which no setting needs: look for brackets that are not closed";

    private FileLimits() {}

    /**
     * Returns whether the heap has room for the next step of reading, and reports an error if not. Running out of heap
     * during a reload would end the running target.
     */
    static boolean fitsHeap(long bytes, Problems problems) {
        if (bytes > freeHeap()) {
            System.gc();
        }
        long free = freeHeap();
        if (bytes <= free) {
            return true;
        }
        long enoughMiB = Math.ceilDiv((Runtime.getRuntime().maxMemory() - free + bytes) * 5 / 4, 64L << 20) * 64;
        problems.error(
                0,
                "reading it takes about " + Text.bytes(bytes) + " of heap, and " + Text.bytes(free)
                        + " is free: shorten it, or start with NVMF4J_JAVA_OPTS=-Xmx" + enoughMiB + "m");
        return false;
    }

    private static long freeHeap() {
        Runtime runtime = Runtime.getRuntime();
        return runtime.maxMemory() - runtime.totalMemory() + runtime.freeMemory();
    }
}
