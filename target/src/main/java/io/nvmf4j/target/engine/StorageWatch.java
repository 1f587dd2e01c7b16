package io.nvmf4j.target.engine;

import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.stream.Stream;

/**
 * Inspects the storage of each namespace, so that a deleted or truncated file is found though no host flushes.
 * Thread-safe.
 *
 * <p>One thread does a whole round. Storage that hangs keeps that thread, and the next round goes on without it.
 */
final class StorageWatch {
    private final Executor blocking;
    private final ReplacedStorage replacedStorage;
    private final Queue<ServedNamespace> due = new ConcurrentLinkedQueue<>();
    private final Set<ServedNamespace> unfinished = ConcurrentHashMap.newKeySet();

    StorageWatch(Executor blocking, ReplacedStorage replacedStorage) {
        this.replacedStorage = replacedStorage;
        this.blocking = blocking;
    }

    /** It does not block. */
    void startRound(Stream<ServedNamespace> namespaces) {
        namespaces
                .filter(ServedNamespace::canBeInspected)
                .filter(unfinished::add)
                .forEach(due::add);
        if (!due.isEmpty()) {
            blocking.execute(this::inspectAll);
        }
    }

    private void inspectAll() {
        for (ServedNamespace namespace; (namespace = due.poll()) != null; ) {
            try {
                namespace.inspect();
                if (namespace.flushFailure().isPresent()) {
                    replacedStorage.check(namespace.spec);
                }
            } finally {
                unfinished.remove(namespace);
            }
        }
    }
}
