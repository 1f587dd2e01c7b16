package io.nvmf4j.target.engine;

import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.transport.Transport;
import java.io.IOException;

/** What a target would offer on a transport, worked out as it would be at the start, but taking nothing. */
public record Capacity(int queues, int queueEntries, String description) {
    /** It fails as the target would, if the memlock limit is too low. */
    public static Capacity of(LockedMemory memory, Transport transport, int reactors, int maxQueues, int transferBytes)
            throws IOException {
        Sizing sizing = Sizing.fit(memory, MemoryLimits.ofProcess(), transport.pinsMemory(), reactors, transferBytes);
        QueueBudget budget = sizing.queues(transport, maxQueues);
        return new Capacity(budget.capacity, budget.maxEntries, sizing.describe(budget));
    }
}
