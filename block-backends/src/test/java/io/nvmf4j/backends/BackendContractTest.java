package io.nvmf4j.backends;

import static io.nvmf4j.backends.TestReactor.pattern;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import io.nvmf4j.backends.TestReactor.Request;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.rbd.Ceph;
import io.nvmf4j.core.memory.Region;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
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
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.CsvSource;

/** What every backend promises, through its blocking methods and through a channel. */
@ParameterizedClass
@CsvSource({
    "memory,,4096",
    "memory,,512",
    "null,,4096",
    "user,,4096",
    "user,,512",
    "disk,IO_URING,4096",
    "disk,IO_URING,512",
    "disk,LIBAIO,4096",
    "disk,FILE,4096",
    "disk,FILE,512",
    "tmpfs,IO_URING,4096",
    "tmpfs,LIBAIO,4096",
    "tmpfs,LIBAIO,512",
    "tmpfs,FILE,4096",
    "rbd,,4096",
    "rbd,,512"
})
final class BackendContractTest {
    private static final int SIZE = 8 << 20;
    private static final int PAGE = Region.PAGE_BYTES;

    private final String kind;
    private final Engine engine;
    private final int block;
    private Backend backend;
    private TestReactor rig;

    BackendContractTest(String kind, Engine engine, int block) {
        this.kind = kind;
        this.engine = engine;
        this.block = block;
    }

    @BeforeEach
    void open(@TempDir(factory = Scratch.OnDisk.class) Path disk, @TempDir(factory = Scratch.InMemory.class) Path tmpfs)
            throws IOException {
        backend = switch (kind) {
            case "memory" -> Backends.memory(SIZE, block);
            case "null" -> Backends.nullDevice(SIZE, block);
            case "user" -> new ArrayBackend(SIZE, block);
            case "rbd" -> Ceph.builder(Ceph.newImage(SIZE)).blockSize(block).open();
            default ->
                Backends.file((kind.equals("disk") ? disk : tmpfs).resolve("image"))
                        .createWithSize(SIZE)
                        .blockSize(block)
                        .engine(engine)
                        .open();
        };
        rig = new TestReactor(backend);
    }

    @AfterEach
    void close() throws IOException {
        rig.close();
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
    void readsWhatEitherFrontWrote() throws IOException {
        for (int length : new int[] {block, 3 * block, 128 << 10, (2 << 20) + block}) {
            byte[] first = pattern(length, length);
            backend.write(block, MemorySegment.ofArray(first).asReadOnly());
            backend.flush();
            assertHolds(block, first);
            byte[] second = pattern(-length, length);
            assertThat(rig.write(SIZE - length, second, length == block)).isZero();
            assertThat(rig.flush()).isZero();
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
                    assertThat(rig.write(offset, bytes, step == 3)).isZero();
                }
                case 1 -> backend.writeZeroes(offset, length);
                case 2 -> {
                    Request request = rig.request(Operation.WRITE_ZEROES, offset, length, 0);
                    request.durable = step == 2;
                    assertThat(rig.run(request)).isZero();
                }
                default -> {
                    if (step % 6 == 4) {
                        backend.discard(offset, length);
                    } else {
                        assertThat(rig.run(Operation.DISCARD, offset, length)).isZero();
                    }
                    bytes = rig.read(offset, length);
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
        MemorySegment pool = rig.pool.segment().asSlice(0, bytes.length);
        pool.copyFrom(MemorySegment.ofArray(bytes));
        for (Operation operation : List.of(Operation.WRITE, Operation.READ)) {
            List<Request> requests = new ArrayList<>();
            for (long i = 0; i < count; i++) {
                requests.add(rig.request(operation, i * PAGE, PAGE, i * PAGE));
                requests.getLast().durable = i % 100 == 0;
            }
            requests.forEach(rig.channel::submit);
            requests.forEach(rig::await);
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
            Request request = rig.request(Operation.WRITE, 0, PAGE, 0);
            request.data.set(other, start, PAGE).slice().copyFrom(MemorySegment.ofArray(bytes));
            assertThat(rig.run(request)).isZero();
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
                rig.channel.close();
            }
        };
        Request first = new Request() {
            @Override
            public void onComplete(int errno) {
                rig.channel.submit(last);
            }
        };
        for (Request request : List.of(first, last)) {
            request.operation = Operation.READ;
            request.lengthBytes = block;
            request.data.set(rig.pool, 0, block);
        }
        rig.channel.submit(first);
        assertThat(rig.await(last)).isZero();
        rig.reactor.turn();
        assertThat(last.completions).isOne();
        assertThat(rig.reactor.locals()).isEmpty();
    }

    /** It counts every thread. A thread's start or a class's loading may fall in any round, so the best one counts. */
    @Test
    void allocatesNothingPerIo() {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        Request[] requests = new Request[32];
        Arrays.setAll(
                requests,
                i -> rig.request(
                        i % 2 == 0 ? Operation.READ : Operation.WRITE, (long) i * PAGE, PAGE, (long) i * PAGE));
        int batches = 16; // Few enough to fit between two beats of a Ceph image, which allocate.
        long tolerableBytes = batches * 16L; // One object for each batch is too much.
        long bytes = Long.MAX_VALUE;
        for (int round = 0; round < 400 && bytes >= tolerableBytes; round++) {
            long before = threads.getTotalThreadAllocatedBytes();
            for (int batch = 0; batch < batches; batch++) {
                for (Request request : requests) {
                    request.completions = 0;
                    rig.channel.submit(request);
                }
                for (Request request : requests) {
                    rig.await(request);
                }
            }
            bytes = threads.getTotalThreadAllocatedBytes() - before;
        }
        assertThat(requests).allMatch(request -> request.errno == 0);
        assertThat(bytes).isLessThan(tolerableBytes);
    }

    private byte[] kept(byte[] written) {
        return kind.equals("null") ? new byte[written.length] : written;
    }

    private void assertHolds(long offset, byte[] written) throws IOException {
        byte[] blocking = pattern(99, written.length);
        backend.read(offset, MemorySegment.ofArray(blocking));
        assertThat(Arrays.mismatch(blocking, kept(written)))
                .as("first wrong byte, blocking")
                .isEqualTo(-1);
        assertThat(Arrays.mismatch(rig.read(offset, written.length), kept(written)))
                .as("first wrong byte")
                .isEqualTo(-1);
    }
}
