package io.nvmf4j.target.testing;

import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Describes the subsystem of {@link TargetBench#serve(Disk...)} with another policy for its first namespace. */
public final class Policies {
    private Policies() {}

    public static SubsystemSpec subsystem(Disk disk, NamespacePolicy policy, Disk... others) {
        Disk[] disks = Stream.concat(Stream.of(disk), Stream.of(others)).toArray(Disk[]::new);
        SubsystemSpec plain = TargetBench.subsystem(TargetBench.NQN, Set.of(), disks);
        List<NamespaceSpec> namespaces = new ArrayList<>(plain.namespaces());
        namespaces.set(0, new NamespaceSpec(1, disk, namespaces.getFirst().ids(), 1, policy));
        return new SubsystemSpec(TargetBench.NQN, namespaces, plain.access(), Set.of(), 1, 1000, "serial", "model");
    }
}
