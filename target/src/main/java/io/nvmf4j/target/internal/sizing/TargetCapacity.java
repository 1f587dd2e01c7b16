package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.transport.Transport;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;

/** The queues that a target would offer on a transport. It is computed as at a start, but allocates nothing. */
public record TargetCapacity(int reactors, int queues, int queueEntries, String description) {
    /** Throws the error that the target would throw if the memlock limit is too low. */
    public static TargetCapacity of(
            LockedMemory memory,
            Transport transport,
            ReactorSpec wanted,
            int maxQueues,
            int transferBytes,
            TransportSpec settings)
            throws IOException {
        MemoryLimits limits = MemoryLimits.ofProcess();
        ReactorPlan.Sizer sizer =
                count -> TargetSizing.fit(memory, limits, transport.pinsMemory(), count, transferBytes, settings);
        int reactors = ReactorPlan.count(wanted, CpuTopology.ofProcess(), sizer);
        TargetSizing sizing = sizer.fit(reactors);
        QueueBudget budget = sizing.queues(transport, maxQueues);
        return new TargetCapacity(reactors, budget.capacity, budget.maxEntries, sizing.describe(budget));
    }
}
