package io.nvmf4j.examples;

import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/**
 * Counts the blocks in use among a disk's first thousand, with a virtual thread for each. The threads share the device,
 * and each owns its array. A blocking call parks the virtual thread and leaves its carrier free.
 */
public final class VirtualThreads {
    private VirtualThreads() {}

    public static void main(String[] args) throws IOException, InterruptedException, ExecutionException {
        try (BlockDevice disk = BlockDevice.open(URI.create(args[0]));
                ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            int blockSize = disk.geometry().blockSize();
            long blockCount = Math.min(1000, disk.geometry().sizeBytes() / blockSize);
            byte[] zeroes = new byte[blockSize];

            List<Future<Boolean>> answers = new ArrayList<>();
            for (long i = 0; i < blockCount; i++) {
                long offsetBytes = i * blockSize;
                answers.add(threads.submit(() -> {
                    byte[] block = new byte[blockSize];
                    disk.read(offsetBytes, block);
                    return !Arrays.equals(block, zeroes);
                }));
            }

            int used = 0;
            for (Future<Boolean> answer : answers) {
                used += answer.get() ? 1 : 0;
            }
            System.out.println(used + " of " + blockCount + " blocks hold data");
        }
    }
}
