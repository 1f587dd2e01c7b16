package io.nvmf4j.target.internal.spec;

import io.nvmf4j.core.machine.CpuList;

/**
 * The data reactors that a user asked for.
 *
 * @param count 0 for one on each of the CPUs or, without those, for as many as suit the machine
 * @param cpus empty if the reactors are not pinned
 */
public record ReactorSpec(int count, CpuList cpus) {
    public static final ReactorSpec DEFAULT = of(0);

    public ReactorSpec {
        if (cpus.size() > TargetLimits.MAX_REACTORS) {
            throw new IllegalArgumentException("cpus names " + cpus.size() + " CPUs, and a target has at most "
                    + TargetLimits.MAX_REACTORS + " reactors: name fewer");
        }
        if (count > 0 && !cpus.isEmpty() && count != cpus.size()) {
            throw new IllegalArgumentException("reactors is " + count + ", but cpus pins one reactor to each of " + cpus
                    + ": leave reactors out, or make it " + cpus.size());
        }
    }

    public static ReactorSpec of(int count) {
        return new ReactorSpec(count, CpuList.EMPTY);
    }
}
