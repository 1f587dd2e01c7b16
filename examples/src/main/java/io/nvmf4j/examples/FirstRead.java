package io.nvmf4j.examples;

import io.nvmf4j.initiator.BlockDevice;
import java.io.IOException;
import java.net.URI;
import java.util.HexFormat;

/** Prints the size and the first bytes of the disk at the URI given as the argument. It changes nothing. */
public final class FirstRead {
    private FirstRead() {}

    public static void main(String[] args) throws IOException {
        try (BlockDevice disk = BlockDevice.open(URI.create(args[0]))) {
            byte[] block = new byte[disk.geometry().blockSize()];
            disk.read(0, block);
            System.out.println(disk.geometry().sizeBytes() + " bytes, starting with "
                    + HexFormat.of().formatHex(block, 0, 8));
        }
    }
}
