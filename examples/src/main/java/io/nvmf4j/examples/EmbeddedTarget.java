package io.nvmf4j.examples;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.URI;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;

/** Serves a backend of its own on a free loopback port, and prints the disk's URI. Enter stops it. */
public final class EmbeddedTarget {
    private EmbeddedTarget() {}

    public static void main(String[] args) throws IOException {
        try (Target target = Target.builder()
                .listen(URI.create("nvme+tcp://127.0.0.1:0"))
                .subsystem(Subsystem.builder("nqn.2026-12.org.example:map")
                        .namespace(new MapBackend())
                        .build())
                .start()) {
            System.out.println(target.devices().getFirst());
            System.in.read();
        }
    }

    /** A disk of 1 TiB that keeps written blocks in a map. The target's worker threads call it, several at once. */
    private static final class MapBackend implements Backend {
        private static final int BLOCK_SIZE = 4096;
        private static final byte[] ZEROES = new byte[BLOCK_SIZE];

        private final Map<Long, byte[]> blocks = new ConcurrentHashMap<>();
        // The data ends with this object, so hosts must not take the next one for the same disk.
        private final String identity = "map:" + UUID.randomUUID();

        @Override
        public long sizeBytes() {
            return 1L << 40;
        }

        @Override
        public int blockSize() {
            return BLOCK_SIZE;
        }

        @Override
        public String identity() {
            return identity;
        }

        @Override
        public void read(long offsetBytes, MemorySegment into) {
            for (long done = 0; done < into.byteSize(); done += BLOCK_SIZE) {
                byte[] block = blocks.getOrDefault(offsetBytes + done, ZEROES);
                into.asSlice(done).copyFrom(MemorySegment.ofArray(block));
            }
        }

        @Override
        public void write(long offsetBytes, MemorySegment from) {
            // The segment is only lent for this call, so keep a copy.
            for (long done = 0; done < from.byteSize(); done += BLOCK_SIZE) {
                blocks.put(offsetBytes + done, from.asSlice(done, BLOCK_SIZE).toArray(ValueLayout.JAVA_BYTE));
            }
        }

        /** Real storage makes its writes durable here. */
        @Override
        public void flush() {}
    }
}
