package io.nvmf4j.daemon.control;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.SequencedMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;

/**
 * Serves each client of a socket on a virtual thread, and limits the clients that the server waits for, to send a
 * request or to read the answer. A client that exceeds the timeout is dropped. If too many are waiting, the oldest is
 * dropped, so a new client always gets in. Dropping interrupts the client's thread, which closes its channel.
 * Thread-safe.
 */
public final class ClientThreads implements Executor {
    public interface Work<T> {
        T run() throws IOException;
    }

    private final int maxWaiting;
    private final Duration timeout;

    /** Oldest first. Completing a deadline with false cancels it. */
    private final SequencedMap<Thread, CompletableFuture<Boolean>> waiting = new LinkedHashMap<>();

    public ClientThreads(int maxWaiting, Duration timeout) {
        this.maxWaiting = maxWaiting;
        this.timeout = timeout;
    }

    @Override
    public void execute(Runnable client) {
        Thread.startVirtualThread(() -> {
            startWaiting();
            try {
                client.run();
            } finally {
                stopWaiting(Thread.currentThread());
            }
        });
    }

    /**
     * Runs the server's work on a client's thread. The client cannot be dropped meanwhile, and its timeout restarts.
     */
    public <T> T work(Work<T> work) throws IOException {
        if (!stopWaiting(Thread.currentThread())) {
            throw new InterruptedIOException("the client was dropped");
        }
        try {
            return work.run();
        } finally {
            startWaiting();
        }
    }

    private synchronized void startWaiting() {
        if (waiting.size() == maxWaiting) {
            drop(waiting.firstEntry().getKey());
        }
        Thread thread = Thread.currentThread();
        CompletableFuture<Boolean> deadline = new CompletableFuture<>();
        waiting.put(thread, deadline);
        var _ = deadline.completeOnTimeout(true, timeout.toNanos(), TimeUnit.NANOSECONDS)
                .thenAccept(passed -> {
                    if (passed) {
                        drop(thread);
                    }
                });
    }

    /** Returns false if the thread was not waiting. */
    private synchronized boolean stopWaiting(Thread thread) {
        CompletableFuture<Boolean> deadline = waiting.remove(thread);
        if (deadline != null) {
            deadline.complete(false);
        }
        return deadline != null;
    }

    private synchronized void drop(Thread thread) {
        if (stopWaiting(thread)) {
            thread.interrupt();
        }
    }
}
