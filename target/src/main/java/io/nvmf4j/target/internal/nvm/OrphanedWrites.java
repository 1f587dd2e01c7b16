package io.nvmf4j.target.internal.nvm;

import java.util.Set;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Counts the writes that are still at a backend although their connection is gone. Their host, or its successor, will
 * read, flush and write as if they had ended, so no command starts on the namespace until they have. A namespace that
 * replaces another on the same backend shares this with it. Thread-safe.
 */
public final class OrphanedWrites {
    private final AtomicInteger count = new AtomicInteger();
    private final Set<NamespaceChannel> channels = new CopyOnWriteArraySet<>();

    /** Has the channel's waiting commands resumed whenever the last orphaned write ends. */
    void watch(NamespaceChannel channel) {
        channels.add(channel);
    }

    void unwatch(NamespaceChannel channel) {
        channels.remove(channel);
    }

    boolean exist() {
        return count.get() != 0;
    }

    /** Counts a write, or a search for such writes that is under way. */
    public void add() {
        count.incrementAndGet();
    }

    public void remove() {
        if (count.decrementAndGet() == 0) {
            channels.forEach(channel -> channel.pollGroup.reactor.execute(channel::resumeHeld));
        }
    }
}
