package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.concurrent.Step;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;

/** Something with several users, which the last of them closes. Its maker is the first. Thread-safe. */
public final class RefCounted<T> {
    private final T value;
    private final Step close;
    private final AtomicInteger users = new AtomicInteger(1);

    public RefCounted(T value, Step close) {
        this.value = value;
        this.close = close;
    }

    public T get() {
        return value;
    }

    /** Adds a user, on behalf of one who still is. */
    public RefCounted<T> retain() {
        if (users.getAndIncrement() <= 0) {
            throw new IllegalStateException("already closed: " + value);
        }
        return this;
    }

    public void release() throws IOException {
        if (users.decrementAndGet() == 0) {
            close.run();
        }
    }
}
