package io.nvmf4j.target.engine;

import java.util.Set;
import java.util.concurrent.CopyOnWriteArraySet;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The writes that one backend still has although their connection is gone. Their host, or its successor, will read, flush
 * and write as if they were over, so no command starts until they are. A namespace that is replaced by one on the same
 * backend shares this with it. Thread-safe.
 */
final class Orphans {
    private final AtomicInteger count = new AtomicInteger();
    private final Set<NamespaceLane> lanes = new CopyOnWriteArraySet<>();

    /** Has the lane's held commands resumed whenever the last orphan ends. */
    void watch(NamespaceLane here) {
        lanes.add(here);
    }

    void unwatch(NamespaceLane here) {
        lanes.remove(here);
    }

    boolean exist() {
        return count.get() != 0;
    }

    /** Counts a write, or a search for such writes that is under way. */
    void add() {
        count.incrementAndGet();
    }

    void remove() {
        if (count.decrementAndGet() == 0) {
            lanes.forEach(here -> here.lane.reactor.execute(here::resumeHeld));
        }
    }
}
