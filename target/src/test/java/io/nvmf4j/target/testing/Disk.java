package io.nvmf4j.target.testing;

import io.nvmf4j.backends.channel.BackendChannel;
import io.nvmf4j.backends.channel.BackendRequest;
import io.nvmf4j.backends.channel.ChannelBackend;
import io.nvmf4j.backends.channel.FileKey;
import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.core.memory.Region;
import io.nvmf4j.core.reactor.Reactor;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Storage that records what it is asked, and that a test can stall or fail. */
public final class Disk implements ChannelBackend, RestartIdentity {
    public static final int BLOCK = 512;
    public static final int BLOCKS = 8192;

    public final byte[] bytes = new byte[BLOCK * BLOCKS];
    public final List<String> log = new ArrayList<>();
    public final List<Runnable> stalled = new ArrayList<>();
    public boolean stalls;
    public boolean readOnly;
    public boolean closed;
    public boolean supportsReservations = true;
    public boolean syncFailed;
    public int errno;

    /** Each makes one call throw. */
    public boolean nextSubmitThrows;

    public boolean nextInquiryThrows;
    public boolean nextLockIdentityThrows;
    public String caches = "first boot";
    public FileKey key;
    public boolean replaced;
    private final String identity;

    public Disk(String identity) {
        this.identity = identity;
    }

    public void resume() {
        stalls = false;
        stalled.forEach(Runnable::run);
        stalled.clear();
    }

    @Override
    public BackendChannel openChannel(Reactor reactor, Region pool) {
        return new BackendChannel() {
            @Override
            public void submit(BackendRequest request) {
                if (nextSubmitThrows) {
                    nextSubmitThrows = false;
                    throw new IllegalStateException("expected by this test");
                }
                Runnable start = () -> reactor.execute(() -> request.onComplete(errno != 0 ? errno : run(request)));
                if (stalls) {
                    stalled.add(start);
                } else {
                    start.run();
                }
            }

            @Override
            public void close() {}
        };
    }

    @Override
    public boolean isReplaced() {
        return replaced;
    }

    @Override
    public Optional<String> flushFailure() {
        return replaced ? Optional.of("it was replaced") : Optional.empty();
    }

    @Override
    public Optional<FileKey> fileKey() {
        return Optional.ofNullable(key);
    }

    @Override
    public boolean supportsReservations() {
        return supportsReservations;
    }

    private int run(BackendRequest request) {
        switch (request.operation) {
            case READ -> read(request.offsetBytes, request.data.slice());
            case WRITE -> write(request.offsetBytes, request.data.slice());
            case WRITE_ZEROES, DISCARD ->
                MemorySegment.ofArray(bytes)
                        .asSlice(request.offsetBytes, request.lengthBytes)
                        .fill((byte) 0);
            case FLUSH -> {}
        }
        log.add(request.operation + (request.durable ? " durably" : ""));
        return 0;
    }

    @Override
    public long sizeBytes() {
        return bytes.length;
    }

    @Override
    public int blockSize() {
        return BLOCK;
    }

    @Override
    public String identity() {
        return identity;
    }

    @Override
    public boolean readOnly() {
        return readOnly;
    }

    @Override
    public void read(long offsetBytes, MemorySegment into) {
        into.copyFrom(MemorySegment.ofArray(bytes).asSlice(offsetBytes, into.byteSize()));
    }

    @Override
    public void write(long offsetBytes, MemorySegment from) {
        MemorySegment.ofArray(bytes).asSlice(offsetBytes).copyFrom(from);
    }

    @Override
    public void flush() {
        log.add("FLUSH");
    }

    @Override
    public void close() {
        closed = true;
    }

    @Override
    public String lockIdentity() {
        if (nextLockIdentityThrows) {
            nextLockIdentityThrows = false;
            throw new IllegalStateException("expected by this test");
        }
        return identity;
    }

    @Override
    public String cacheIdentity() {
        return caches;
    }

    @Override
    public boolean mayHaveLostWrites() {
        if (nextInquiryThrows) {
            nextInquiryThrows = false;
            throw new OutOfMemoryError("expected by this test");
        }
        return syncFailed;
    }
}
