package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.core.diagnosis.FailureCause;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.core.memory.LockedMemory;
import io.nvmf4j.core.memory.MemoryLimits;
import io.nvmf4j.core.os.Clock;
import io.nvmf4j.core.transport.TargetCosts;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.io.IOException;

/** What a target would offer on RDMA. It is computed as at a start, but allocates nothing. */
public record TargetCapacity(TargetSizing sizing, int maxQueues) {
    /** Throws the error that the target would throw if the memlock limit is too low. */
    public static TargetCapacity of(
            LockedMemory memory,
            int devices,
            ReactorSpec wanted,
            int maxQueues,
            int transferBytes,
            TransportSpec settings)
            throws IOException {
        MemoryLimits limits = MemoryLimits.ofProcess();
        ReactorPlan.Sizer sizer = count -> TargetSizing.fit(memory, limits, devices, count, transferBytes, settings);
        return new TargetCapacity(sizer.fit(ReactorPlan.count(wanted, CpuTopology.ofProcess(), sizer)), maxQueues);
    }

    /** The line that the target logs at a device's first connection. Throws if no host could connect there. */
    public String describe(String device, TargetCosts costs) throws IOException {
        TransportBudget transport = new TransportBudget(new QueueMemory(sizing), true, costs, maxQueues, Clock.SYSTEM);
        QueueBudget budget = transport.create(device, costs);
        if (budget.capacity < 2) {
            throw FailureCause.MEMLOCK.failure(
                    "a target has no room for queues on " + device + " within " + budget.scarcest().name,
                    LockedMemory.REMEDY);
        }
        return transport.describe(device, budget);
    }
}
