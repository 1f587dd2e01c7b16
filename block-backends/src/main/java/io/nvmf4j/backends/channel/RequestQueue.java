package io.nvmf4j.backends.channel;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** A FIFO wait queue that is linked through its requests, and so allocates nothing. One thread owns it. */
public final class RequestQueue {
    private @Nullable BackendRequest head;
    private @Nullable BackendRequest tail;
    private int size;

    public void add(BackendRequest request) {
        if (tail == null) {
            head = request;
        } else {
            tail.nextInQueue = request;
        }
        tail = request;
        size++;
    }

    /** Removes the oldest request. The queue must not be empty. */
    public BackendRequest remove() {
        BackendRequest request = Objects.requireNonNull(head);
        head = request.nextInQueue;
        request.nextInQueue = null;
        if (--size == 0) {
            tail = null;
        }
        return request;
    }

    public int size() {
        return size;
    }

    public boolean isEmpty() {
        return size == 0;
    }
}
