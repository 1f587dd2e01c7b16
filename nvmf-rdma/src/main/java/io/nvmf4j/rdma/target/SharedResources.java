package io.nvmf4j.rdma.target;

import io.nvmf4j.rdma.queue.CmConnection;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Resources that connections share, one for each key. Each is opened for the first connection that needs it, and closed
 * with the last. Thread-safe. Opening and closing block, but only the connections that need the same key.
 */
final class SharedResources<K, V> {
    @FunctionalInterface
    interface Opener<V> {
        V open() throws IOException;
    }

    @FunctionalInterface
    interface Closer<V> {
        void close(V resource) throws IOException;
    }

    /** Guarded by its own lock. */
    private static final class Entry<V> {
        @Nullable
        V resource;

        int users;
        boolean removed;
    }

    private final Map<K, Entry<V>> entries = new ConcurrentHashMap<>();
    private final Closer<V> closer;

    SharedResources(Closer<V> closer) {
        this.closer = closer;
    }

    /** The connection holds the resource until it is released. */
    V hold(K key, CmConnection connection, Opener<V> opener) throws IOException {
        while (true) {
            Entry<V> entry = entries.computeIfAbsent(key, _ -> new Entry<>());
            synchronized (entry) {
                if (!entry.removed) {
                    entry.users++;
                    connection.onRelease(() -> release(key, entry));
                    if (entry.resource == null) {
                        entry.resource = opener.open();
                    }
                    return entry.resource;
                }
            }
        }
    }

    private void release(K key, Entry<V> entry) throws IOException {
        synchronized (entry) {
            if (--entry.users == 0) {
                try {
                    if (entry.resource != null) {
                        closer.close(entry.resource);
                    }
                } finally {
                    entry.removed = true;
                    entries.remove(key);
                }
            }
        }
    }
}
