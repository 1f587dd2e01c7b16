package io.nvmf4j.interop.host;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.initiator.BlockDevice;
import io.nvmf4j.initiator.IoBuffer;
import io.nvmf4j.initiator.IoQueue;
import io.nvmf4j.initiator.PathStatus;
import io.nvmf4j.initiator.PathStatus.State;
import io.nvmf4j.interop.lab.Await;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.net.URI;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;

/** What the tests of the library share. */
final class Fixtures {
    static final int BLOCK = 4096;
    static final String NQN = "nqn.2026-12.org.example:vol";
    static final URI LOOPBACK = URI.create("nvme+tcp://127.0.0.1:0");
    static final Duration TIMEOUT = Duration.ofSeconds(60);

    private Fixtures() {}

    static Target serve(URI listener, Backend backend) throws IOException {
        return Target.builder().listen(listener).subsystem(subsystem(backend)).start();
    }

    static Subsystem subsystem(Backend backend) {
        return Subsystem.builder(NQN).namespace(backend).allowAnyHost().build();
    }

    static byte[] filled(int lengthBytes, int value) {
        byte[] bytes = new byte[lengthBytes];
        Arrays.fill(bytes, (byte) value);
        return bytes;
    }

    static byte[] random(int lengthBytes, long seed) {
        byte[] bytes = new byte[lengthBytes];
        new SplittableRandom(seed).nextBytes(bytes);
        return bytes;
    }

    static byte[] read(BlockDevice device, long offset, int lengthBytes) throws IOException {
        byte[] bytes = filled(lengthBytes, 0x55);
        device.read(offset, bytes);
        return bytes;
    }

    static IoBuffer buffer(BlockDevice device, byte[] content) throws IOException {
        IoBuffer buffer = device.allocate(content.length);
        buffer.segment().copyFrom(MemorySegment.ofArray(content));
        return buffer;
    }

    static byte[] content(IoBuffer buffer) {
        return buffer.segment().toArray(ValueLayout.JAVA_BYTE);
    }

    static int[] firstOfEachBlock(IoBuffer buffer) {
        byte[] content = content(buffer);
        return IntStream.range(0, content.length / BLOCK)
                .map(i -> content[i * BLOCK])
                .toArray();
    }

    /** Polls until nothing is pending, and gives each tag's status. A tag that comes twice fails the test. */
    static Map<Long, Integer> drain(IoQueue queue) throws IOException {
        Map<Long, Integer> statuses = new TreeMap<>();
        while (queue.pending() > 0) {
            assertThat(queue.await(
                            (tag, status) ->
                                    assertThat(statuses.put(tag, status)).isNull(),
                            TIMEOUT))
                    .isPositive();
        }
        return statuses;
    }

    static <T extends Throwable> T failureOf(Future<?> future, Class<T> type) {
        Throwable cause = catchThrowableOfType(
                        ExecutionException.class, () -> future.get(TIMEOUT.toSeconds(), TimeUnit.SECONDS))
                .getCause();
        assertThat(cause).isInstanceOf(type);
        return type.cast(cause);
    }

    static void until(Callable<Boolean> condition) {
        Await.atMost(TIMEOUT).until(condition);
    }

    static void untilPaths(BlockDevice device, State... states) {
        Await.atMost(TIMEOUT)
                .until(() -> device.paths().stream().map(PathStatus::state).toList(), List.of(states)::equals);
    }
}
