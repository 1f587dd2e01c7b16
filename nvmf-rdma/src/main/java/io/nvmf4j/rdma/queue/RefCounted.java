package io.nvmf4j.rdma.queue;

import io.nvmf4j.core.concurrent.Step;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicInteger;

/** A resource that is closed when its last reference is released. It starts with one reference. Thread-safe. */
public final class RefCounted<T> {
    private final T value;
    private final Step close;
    private final AtomicInteger references = new AtomicInteger(1);

    public RefCounted(T value, Step close) {
        this.value = value;
        this.close = close;
    }

    public T get() {
        return value;
    }

    /** Adds a reference. The caller must already hold one. */
    public RefCounted<T> retain() {
        if (references.getAndIncrement() <= 0) {
            throw new IllegalStateException("already closed: " + value);
        }
        return this;
    }

    public void release() throws IOException {
        if (references.decrementAndGet() == 0) {
            close.run();
        }
    }
}
