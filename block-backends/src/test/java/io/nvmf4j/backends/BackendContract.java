package io.nvmf4j.backends;

import static io.nvmf4j.backends.TestReactor.pattern;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.nvmf4j.backends.TestReactor.Request;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.core.memory.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What every backend promises, through its blocking methods and through a channel. */
public abstract class BackendContract {
    protected static final int SIZE = 8 << 20;
    private static final int PAGE = Region.PAGE_BYTES;

    protected final int block;

    private Backend backend;
    private TestReactor io;

    protected BackendContract(int block) {
        this.block = block;
    }

    protected abstract Backend open() throws IOException;

    /** What a read returns after these bytes were written. */
    protected byte[] kept(byte[] written) {
        return written;
    }

    @BeforeEach
    void connect() throws IOException {
        backend = open();
        io = new TestReactor(backend);
    }

    @AfterEach
    void close() throws IOException {
        io.close();
        backend.close();
    }

    @Test
    void beginsAsZeroes() throws IOException {
        assertThat(backend.sizeBytes()).isEqualTo(SIZE);
        assertThat(backend.blockSize()).isEqualTo(block);
        assertThat(backend.identity()).isNotBlank();
        assertHolds(0, new byte[block]);
        assertHolds(SIZE - (1 << 20), new byte[1 << 20]);
    }

    @Test
    void readsWhatEitherApiWrote() throws IOException {
        for (int length : new int[] {block, 3 * block, 128 << 10, (2 << 20) + block}) {
            byte[] first = pattern(length, length);
            backend.write(block, MemorySegment.ofArray(first).asReadOnly());
            backend.flush();
            assertHolds(block, first);
            byte[] second = pattern(-length, length);
            assertThat(io.write(SIZE - length, second, length == block)).isZero();
            assertThat(io.flush()).isZero();
            assertHolds(SIZE - length, second);
        }
        assertHolds(0, new byte[block]);
    }

    @Test
    void followsAModelThroughMixedOperations() throws IOException {
        byte[] model = pattern(1, 64 * block);
        backend.write(0, MemorySegment.ofArray(model));
        Random random = new Random(7);
        for (int step = 0; step < 60; step++) {
            int offset = random.nextInt(40) * block;
            int length = random.nextInt(1, 25) * block;
            byte[] bytes = new byte[length];
            switch (step % 6) {
                case 0, 3 -> {
                    random.nextBytes(bytes);
                    assertThat(io.write(offset, bytes, step == 3)).isZero();
                }
                case 1 -> backend.writeZeroes(offset, length);
                case 2 -> {
                    Request request = io.request(Operation.WRITE_ZEROES, offset, length, 0);
                    request.durable = step == 2;
                    assertThat(io.run(request)).isZero();
                }
                default -> {
                    if (step % 6 == 4) {
                        backend.discard(offset, length);
                    } else {
                        assertThat(io.run(Operation.DISCARD, offset, length)).isZero();
                    }
                    bytes = io.read(offset, length);
                    for (int at = 0; at < length; at += block) {
                        assertThat(Arrays.copyOfRange(bytes, at, at + block))
                                .isIn(new byte[block], Arrays.copyOfRange(model, offset + at, offset + at + block));
                    }
                }
            }
            System.arraycopy(bytes, 0, model, offset, length);
            assertHolds(0, model);
        }
    }

    @Test
    void takesMoreRequestsThanItHasRoomFor() throws IOException {
        int count = 1000;
        byte[] bytes = pattern(2, count * PAGE);
        MemorySegment pool = io.pool.segment().asSlice(0, bytes.length);
        pool.copyFrom(MemorySegment.ofArray(bytes));
        for (Operation operation : List.of(Operation.WRITE, Operation.READ)) {
            List<Request> requests = new ArrayList<>();
            for (long i = 0; i < count; i++) {
                requests.add(io.request(operation, i * PAGE, PAGE, i * PAGE));
                requests.getLast().durable = i % 100 == 0;
            }
            requests.forEach(io.channel::submit);
            requests.forEach(io::await);
            assertThat(requests).allMatch(request -> request.errno == 0 && request.completions == 1);
            if (operation == Operation.WRITE) {
                pool.fill((byte) 0x5a);
            }
        }
        assertThat(Arrays.mismatch(pool.toArray(JAVA_BYTE), kept(bytes))).isEqualTo(-1);
    }

    @Test
    void takesDataOutsideThePoolAtAnyAddress() throws IOException {
        Region other = Region.allocate(3 * PAGE);
        for (int start : new int[] {PAGE, 72}) {
            byte[] bytes = pattern(start, PAGE);
            Request request = io.request(Operation.WRITE, 0, PAGE, 0);
            request.data.set(other, start, PAGE).slice().copyFrom(MemorySegment.ofArray(bytes));
            assertThat(io.run(request)).isZero();
            assertHolds(0, bytes);
        }
        other.free();
    }

    @Test
    void servesSeveralReactorsAtOnce() throws Exception {
        List<Callable<Void>> reactors = IntStream.range(0, 3)
                .<Callable<Void>>mapToObj(number -> () -> {
                    try (TestReactor own = new TestReactor(backend)) {
                        for (int i = 0; i < 40; i++) {
                            long offset = (3L * i + number) * block;
                            assertThat(own.write(offset, pattern(offset, block), i % 20 == 0))
                                    .isZero();
                            assertThat(own.read(offset, block)).isEqualTo(kept(pattern(offset, block)));
                        }
                    }
                    return null;
                })
                .toList();
        try (var threads = Executors.newFixedThreadPool(3)) {
            for (var result : threads.invokeAll(reactors)) {
                result.get();
            }
        }
    }

    @Test
    void letsACompletionSubmitAndCloseTheChannel() {
        Request last = new Request() {
            @Override
            public void onComplete(int errno) {
                super.onComplete(errno);
                io.channel.close();
            }
        };
        Request first = new Request() {
            @Override
            public void onComplete(int errno) {
                io.channel.submit(last);
            }
        };
        for (Request request : List.of(first, last)) {
            request.operation = Operation.READ;
            request.lengthBytes = block;
            request.data.set(io.pool, 0, block);
        }
        io.channel.submit(first);
        assertThat(io.await(last)).isZero();
        io.reactor.turn();
        assertThat(last.completions).isOne();
        assertThat(io.reactor.locals()).isEmpty();
    }

    /**
     * Counts the allocations of all threads. A thread may start or a class load in any round, so the best round counts.
     */
    @Test
    void allocatesNothingPerIo() {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        Request[] requests = new Request[32];
        Arrays.setAll(
                requests,
                i -> io.request(i % 2 == 0 ? Operation.READ : Operation.WRITE, (long) i * PAGE, PAGE, (long) i * PAGE));
        int batches = 16; // Few enough to fit between two Ceph heartbeats, which allocate.
        long tolerableBytes = batches * 16L; // One object for each batch is too much.
        long bytes = Long.MAX_VALUE;
        for (int round = 0; round < 400 && bytes >= tolerableBytes; round++) {
            long before = threads.getTotalThreadAllocatedBytes();
            for (int batch = 0; batch < batches; batch++) {
                for (Request request : requests) {
                    request.completions = 0;
                    io.channel.submit(request);
                }
                for (Request request : requests) {
                    io.await(request);
                }
            }
            bytes = threads.getTotalThreadAllocatedBytes() - before;
        }
        assertThat(requests).allMatch(request -> request.errno == 0);
        assertThat(bytes).isLessThan(tolerableBytes);
    }

    private void assertHolds(long offset, byte[] written) throws IOException {
        byte[] blocking = pattern(99, written.length);
        backend.read(offset, MemorySegment.ofArray(blocking));
        assertThat(Arrays.mismatch(blocking, kept(written)))
                .as("first wrong byte, blocking")
                .isEqualTo(-1);
        assertThat(Arrays.mismatch(io.read(offset, written.length), kept(written)))
                .as("first wrong byte")
                .isEqualTo(-1);
    }
}
