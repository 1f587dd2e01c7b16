package io.nvmf4j.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.net.URI;
import java.util.Arrays;

/** Overwrites the first block of the disk at the URI given as the argument, flushes it, and reads it back. */
public final class WriteAndRead {
    private WriteAndRead() {}

    public static void main(String[] args) throws IOException {
        try (BlockDevice disk = BlockDevice.open(URI.create(args[0]))) {
            int blockSize = disk.geometry().blockSize();
            disk.write(0, Arrays.copyOf("Hello, NVMe".getBytes(UTF_8), blockSize));
            disk.flush();

            byte[] block = new byte[blockSize];
            disk.read(0, block);
            System.out.println(new String(block, UTF_8).trim());
        }
    }
}
