package io.nvmf4j.interop.host;

import static io.nvmf4j.interop.host.Fixtures.BLOCK;
import static io.nvmf4j.interop.host.Fixtures.until;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.IoStatus;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;

/** Writers on all three APIs, each reading back what it wrote. Any error or wrong byte fails {@link #close}. */
final class Load implements AutoCloseable {
    private static final int SPAN_BYTES = 16 * BLOCK;

    private final ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
    private final List<Future<?>> writers = new ArrayList<>();
    private final List<AtomicLong> rounds = new ArrayList<>();
    private volatile boolean stopping;

    private interface Api {
        void writeThenRead(long offset, IoBuffer buffer) throws Exception;
    }

    Load(BlockDevice device) throws IOException {
        for (int i = 0; i < 2; i++) {
            start(device, (offset, buffer) -> {
                device.write(offset, Fixtures.content(buffer));
                device.flush();
                device.read(offset, buffer.segment().fill((byte) 0));
            });
            start(device, (offset, buffer) -> {
                device.writeAsync(offset, buffer).get();
                buffer.segment().fill((byte) 0);
                device.readAsync(offset, buffer).get();
            });
        }
        IoQueue queue = device.openQueue(1);
        start(device, (offset, buffer) -> {
            queue.tryWrite(offset, buffer, 0, SPAN_BYTES, 0);
            IoStatus.check(Fixtures.drain(queue).get(0L));
            buffer.segment().fill((byte) 0);
            queue.tryRead(offset, buffer, 0, SPAN_BYTES, 0);
            IoStatus.check(Fixtures.drain(queue).get(0L));
        });
    }

    /** Waits until every writer has done a whole round since this call. */
    void awaitProgress() {
        for (AtomicLong count : rounds) {
            long before = count.get();
            until(() -> count.get() > before + 1 || writers.stream().anyMatch(Future::isDone));
        }
    }

    @Override
    public void close() throws ExecutionException, InterruptedException {
        stopping = true;
        threads.shutdown();
        for (Future<?> writer : writers) {
            writer.get();
        }
    }

    private void start(BlockDevice device, Api api) throws IOException {
        long offset = (long) writers.size() * SPAN_BYTES;
        IoBuffer buffer = device.allocate(SPAN_BYTES);
        AtomicLong count = new AtomicLong();
        rounds.add(count);
        writers.add(threads.submit(() -> {
            while (!stopping) {
                byte[] data = Fixtures.random(SPAN_BYTES, offset << 20 | count.get());
                buffer.segment().copyFrom(MemorySegment.ofArray(data));
                api.writeThenRead(offset, buffer);
                assertThat(Arrays.mismatch(Fixtures.content(buffer), data)).isEqualTo(-1);
                count.incrementAndGet();
            }
            return null;
        }));
    }
}
