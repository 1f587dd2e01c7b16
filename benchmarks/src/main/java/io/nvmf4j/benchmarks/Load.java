package io.nvmf4j.benchmarks;

/**
 * What a host does. One thread polls all its queues.
 *
 * @param pattern as fio's {@code --rw}
 * @param depth for each queue
 */
record Load(String pattern, int blockBytes, int depth, int queues) {
    static Load small(String pattern, int depth) {
        return new Load(pattern, Storage.BLOCK_BYTES, depth, 1);
    }
}
