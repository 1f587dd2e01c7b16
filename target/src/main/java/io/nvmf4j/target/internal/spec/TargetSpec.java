package io.nvmf4j.target.internal.spec;

import io.nvmf4j.proto.fabrics.Nqn;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The configuration with which a target starts. */
public record TargetSpec(
        List<ListenerSpec> listeners,
        List<SubsystemSpec> subsystems,
        ReactorSpec reactors,
        int maxQueues,
        int maxTransferBytes,
        TransportSpec transport,
        @Nullable Path stateDirectory) {

    /**
     * The port numbers that tell this target's subsystem from another of the same name, or none if the NQN is unique. Unrelated
     * targets on one machine share the default NQN and the default state directory, and differ only in their ports.
     */
    public List<Integer> distinguishingPorts(String nqn) {
        return nqn.startsWith(Nqn.DEFAULT_PREFIX)
                ? listeners.stream()
                        .map(listener -> listener.endpoint().port())
                        .distinct()
                        .toList()
                : List.of();
    }
}
