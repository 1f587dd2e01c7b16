package io.nvmf4j.examples;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.CompletionHandler;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import java.io.IOException;
import java.net.URI;

/**
 * Adds up the first byte of every block of a disk, with 32 reads outstanding and no allocation or thread switch. The
 * main thread owns the queue. The buffer has a slot for each read, and the slot's number is the read's tag.
 */
public final class PolledLoop implements CompletionHandler {
    private static final int DEPTH = 32;

    private final IoBuffer buffer;
    private final int blockSize;
    private final int[] freeSlots = new int[DEPTH];
    private int freeCount;
    private int failure = IoStatus.OK;
    private long sum;

    private PolledLoop(IoBuffer buffer, int blockSize) {
        this.buffer = buffer;
        this.blockSize = blockSize;
        for (; freeCount < DEPTH; freeCount++) {
            freeSlots[freeCount] = freeCount;
        }
    }

    public static void main(String[] args) throws IOException {
        try (BlockDevice disk = BlockDevice.open(URI.create(args[0]));
                IoBuffer buffer = disk.allocate((long) DEPTH * disk.geometry().blockSize());
                IoQueue queue = disk.openQueue(DEPTH)) {
            PolledLoop loop = new PolledLoop(buffer, disk.geometry().blockSize());
            loop.run(queue, disk.geometry().sizeBytes());
            System.out.println("the first bytes add up to " + loop.sum);
        }
    }

    private void run(IoQueue queue, long sizeBytes) throws IOException {
        long offsetBytes = 0;
        while (offsetBytes < sizeBytes || queue.pending() > 0) {
            while (offsetBytes < sizeBytes && freeCount > 0) {
                long slot = freeSlots[freeCount - 1];
                if (!queue.tryRead(offsetBytes, buffer, slot * blockSize, blockSize, slot)) {
                    break;
                }
                freeCount--;
                offsetBytes += blockSize;
            }
            // This sends the batch and never waits. To give up the processor while idle, call await instead.
            queue.poll(this);
            IoStatus.check(failure);
        }
    }

    @Override
    public void onComplete(long slot, int status) {
        if (IoStatus.isOk(status)) {
            sum += Byte.toUnsignedInt(buffer.segment().get(JAVA_BYTE, slot * blockSize));
        } else {
            failure = status;
        }
        freeSlots[freeCount++] = (int) slot;
    }
}
