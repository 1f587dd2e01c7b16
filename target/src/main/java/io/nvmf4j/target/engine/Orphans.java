package io.nvmf4j.target.engine;

import java.util.Set;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The writes that one backend still has although their connection is gone. Their host will send them again and then write
 * newer data, which they must not overwrite, so no write starts until they have ended. A namespace that is replaced by one
 * on the same backend shares this with it. Thread-safe.
 */
final class Orphans {
    private final AtomicInteger count = new AtomicInteger();
    private final Set<NamespaceLane> lanes = new CopyOnWriteArraySet<>();

    /** Has the lane's held writes resumed whenever the last orphan ends. */
    void watch(NamespaceLane here) {
        lanes.add(here);
    }

    void unwatch(NamespaceLane here) {
        lanes.remove(here);
    }

    boolean exist() {
        return count.get() != 0;
    }

    void add() {
        count.incrementAndGet();
    }

    void remove() {
        if (count.decrementAndGet() == 0) {
            lanes.forEach(here -> here.lane.reactor.execute(here::resumeWrites));
        }
    }
}
