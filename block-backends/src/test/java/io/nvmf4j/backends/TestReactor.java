package io.nvmf4j.backends;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.BackendRequest.Operation;
import io.nvmf4j.backends.worker.BackendChannels;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.reactor.EpollSelector;
import io.nvmf4j.core.reactor.Reactor;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;

/** A reactor that runs on the test's own thread, with a buffer pool and an I/O channel to one backend. */
public final class TestReactor implements AutoCloseable {
    private static final long TIMEOUT_NANOS = Duration.ofSeconds(60).toNanos();

    public final Reactor reactor = new Reactor("test", Clock.SYSTEM, new EpollSelector());
    public final Region pool;
    public final BackendChannel channel;
    private final List<BackendChannel> channels = new ArrayList<>();

    public static class Request extends BackendRequest {
        public int completions;
        public int errno = -1;

        @Override
        public void onComplete(int errno) {
            this.errno = errno;
            completions++;
        }
    }

    public TestReactor(Backend backend) throws IOException {
        this(backend, 4 << 20);
    }

    public TestReactor(Backend backend, long poolBytes) throws IOException {
        pool = Region.allocate(poolBytes);
        channel = open(backend);
    }

    public static byte[] pattern(long seed, int lengthBytes) {
        byte[] bytes = new byte[lengthBytes];
        new Random(seed).nextBytes(bytes);
        return bytes;
    }

    public BackendChannel open(Backend backend) throws IOException {
        channels.add(BackendChannels.open(backend, reactor, pool));
        return channels.getLast();
    }

    public Request request(Operation operation, long offsetBytes, long lengthBytes, long poolOffsetBytes) {
        Request request = new Request();
        request.operation = operation;
        request.offsetBytes = offsetBytes;
        request.lengthBytes = lengthBytes;
        if (operation == Operation.READ || operation == Operation.WRITE) {
            request.data.set(pool, poolOffsetBytes, (int) lengthBytes);
        }
        return request;
    }

    /** Sleeps whenever it can, so that a lost wake-up fails the test. */
    public int await(Request request) {
        long deadlineNanos = System.nanoTime() + TIMEOUT_NANOS;
        while (request.completions == 0) {
            if (reactor.turn() == 0 && request.completions == 0) {
                reactor.sleep(TIMEOUT_NANOS);
            }
            if (System.nanoTime() - deadlineNanos >= 0) {
                throw new AssertionError(request.operation + " did not complete, or did not wake the reactor");
            }
        }
        return request.errno;
    }

    public int run(Request request) {
        channel.submit(request);
        assertThat(request.completions).as("completions inside submit").isZero();
        await(request);
        assertThat(request.completions).isOne();
        return request.errno;
    }

    public int run(Operation operation, long offsetBytes, long lengthBytes) {
        return run(request(operation, offsetBytes, lengthBytes, 0));
    }

    public int flush() {
        return run(Operation.FLUSH, 0, 0);
    }

    public int write(long offsetBytes, byte[] bytes, boolean durable) {
        Request request = request(Operation.WRITE, offsetBytes, bytes.length, 0);
        request.data.slice().copyFrom(MemorySegment.ofArray(bytes));
        request.durable = durable;
        return run(request);
    }

    /** Reads into a buffer that holds other data, so that a read which fills nothing fails the test. */
    public byte[] read(long offsetBytes, int lengthBytes) {
        Request request = request(Operation.READ, offsetBytes, lengthBytes, 0);
        request.data.slice().fill((byte) 0x5a);
        assertThat(run(request)).isZero();
        return request.data.slice().toArray(JAVA_BYTE);
    }

    @Override
    public void close() {
        channels.forEach(BackendChannel::close);
        reactor.close();
        pool.free();
    }
}
