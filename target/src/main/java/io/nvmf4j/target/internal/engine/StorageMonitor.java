package io.nvmf4j.target.internal.engine;

import io.nvmf4j.backends.channel.RestartIdentity;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.state.ReplacedStorage;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.stream.Stream;

/**
 * Inspects the storage of each namespace, so that a deleted or truncated file is found even if no host flushes.
 * Thread-safe.
 *
 * <p>One thread does a whole round. If storage hangs, that thread stays with it, and the next round inspects the
 * other namespaces on a new thread.
 */
final class StorageMonitor {
    private final Executor blocking;
    private final ReplacedStorage replacedStorage;
    private final Queue<TargetNamespace> due = new ConcurrentLinkedQueue<>();
    private final Set<TargetNamespace> unfinished = ConcurrentHashMap.newKeySet();

    StorageMonitor(Executor blocking, ReplacedStorage replacedStorage) {
        this.replacedStorage = replacedStorage;
        this.blocking = blocking;
    }

    /** Starts to inspect the namespaces whose last inspection has ended. It does not block. */
    void startRound(Stream<TargetNamespace> namespaces) {
        namespaces
                .filter(namespace -> namespace.spec.backend() instanceof RestartIdentity)
                .filter(unfinished::add)
                .forEach(due::add);
        if (!due.isEmpty()) {
            blocking.execute(this::inspectAll);
        }
    }

    private void inspectAll() {
        for (TargetNamespace namespace; (namespace = due.poll()) != null; ) {
            try {
                if (namespace.spec.backend() instanceof RestartIdentity storage
                        && storage.flushFailure().isEmpty()) {
                    storage.inspect();
                }
                if (namespace.flushFailure().isPresent()) {
                    replacedStorage.check(namespace.spec);
                }
            } finally {
                unfinished.remove(namespace);
            }
        }
    }
}
