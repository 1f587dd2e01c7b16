package io.nvmf4j.target.internal.sizing;

import io.nvmf4j.core.machine.CpuPlacement;
import io.nvmf4j.core.machine.CpuTopology;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import java.io.IOException;
import java.util.List;

/** Decides how many data reactors a target has, and where each runs. */
public final class ReactorPlan {
    /** The default goes past this number only if that costs neither buffers nor transfer size. */
    private static final int FEW = 4;

    private static final int MOST_BY_DEFAULT = 32;

    /** Sizes the target for a number of reactors, or throws if it could not start with so many. */
    @FunctionalInterface
    public interface Sizer {
        TargetSizing fit(int reactors) throws IOException;
    }

    private ReactorPlan() {}

    /**
     * Returns a placement for each reactor.
     *
     * @throws IllegalArgumentException if the process cannot use the CPUs that were asked for
     * @throws IOException if the number is left to this method, and not even one reactor fits
     */
    public static List<CpuPlacement> of(ReactorSpec wanted, CpuTopology machine, Sizer sizer) throws IOException {
        return wanted.cpus().isEmpty() ? machine.spread(count(wanted, machine, sizer)) : machine.pin(wanted.cpus());
    }

    static int count(ReactorSpec wanted, CpuTopology machine, Sizer sizer) throws IOException {
        int asked = Math.max(wanted.count(), wanted.cpus().size());
        return asked > 0 ? asked : defaultCount(machine, sizer);
    }

    /** Half of the processors are left to the kernel's networking, the backends' workers and the JVM. */
    private static int defaultCount(CpuTopology machine, Sizer sizer) throws IOException {
        TargetSizing alone = sizer.fit(1);
        int count = Math.clamp(machine.processors() / 2, 1, MOST_BY_DEFAULT);
        while (count > 1 && !suits(count, alone, sizer)) {
            count--;
        }
        return count;
    }

    private static boolean suits(int count, TargetSizing alone, Sizer sizer) {
        try {
            TargetSizing sizing = sizer.fit(count);
            boolean losesNothing =
                    sizing.poolBytes() == alone.poolBytes() && sizing.maxTransferBytes() == alone.maxTransferBytes();
            return count <= FEW
                    || losesNothing
                            && count * sizing.poolBytes() <= sizing.limits().totalBytes() / 8;
        } catch (IOException _) {
            return false; // The memlock limit is too low for so many.
        }
    }
}
