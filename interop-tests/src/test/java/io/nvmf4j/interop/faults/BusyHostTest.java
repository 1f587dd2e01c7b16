package io.nvmf4j.interop.faults;

import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.DeviceListener;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.lang.foreign.MemorySegment;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** A Keep Alive command must not wait behind I/O. */
class BusyHostTest {
    private static final Duration KEEP_ALIVE = Duration.ofSeconds(5);
    private static final int WRITES = 600;

    /** A disk whose writes block until the test releases them. */
    private static final class BlockedDisk implements Backend {
        final CompletableFuture<Void> unblocked = new CompletableFuture<>();
        final AtomicInteger writes = new AtomicInteger();

        @Override
        public long sizeBytes() {
            return 1L << 30;
        }

        @Override
        public int blockSize() {
            return 4096;
        }

        @Override
        public String identity() {
            return "gated";
        }

        @Override
        public void read(long offsetBytes, MemorySegment into) {
            into.fill((byte) 0);
        }

        @Override
        public void write(long offsetBytes, MemorySegment from) {
            unblocked.join();
            writes.incrementAndGet();
        }

        @Override
        public void flush() {}
    }

    @Test
    void fullQueuesASlowDiskAndGarbageCollectionCauseNoDisconnect() throws Exception {
        BlockedDisk disk = new BlockedDisk();
        List<PathStatus> changes = new CopyOnWriteArrayList<>();
        Options options =
                Options.builder().keepAliveTimeout(KEEP_ALIVE).ioQueues(2).build();
        try (Target target = Target.builder()
                        .listen(URI.create("nvme+tcp://127.0.0.1:0"))
                        .subsystem(Subsystem.builder("nqn.busy").namespace(disk).build())
                        .start();
                BlockDevice device = BlockDevice.open(target.devices().getFirst(), options);
                IoBuffer buffer = device.allocate(128 << 10)) {
            device.addListener(new DeviceListener() {
                @Override
                public void onPathChanged(PathStatus path) {
                    changes.add(path);
                }
            });

            // More than the queues hold, and more than the host's share of the target's pool.
            List<CompletableFuture<Void>> writes = IntStream.range(0, WRITES)
                    .mapToObj(i -> device.writeAsync((long) i << 17, buffer))
                    .toList();
            try {
                for (int i = 0; i < 6; i++) {
                    System.gc();
                    Thread.sleep(KEEP_ALIVE.dividedBy(5));
                }
                assertThat(writes).noneMatch(CompletableFuture::isDone);
            } finally {
                disk.unblocked.complete(null);
            }
            writes.forEach(CompletableFuture::join);

            assertThat(changes).isEmpty();
            assertThat(disk.writes).as("none was sent twice").hasValue(WRITES);
        }
    }
}
