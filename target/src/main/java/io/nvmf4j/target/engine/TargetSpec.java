package io.nvmf4j.target.engine;

import io.nvmf4j.proto.Endpoint;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A target as it was asked for. */
public record TargetSpec(
        List<ListenerSpec> listeners,
        List<SubsystemSpec> subsystems,
        int reactors,
        int maxQueues,
        int maxTransferBytes,
        @Nullable Path stateDirectory) {

    /** With plain listeners and the default transfer size. */
    public TargetSpec(
            List<Endpoint> listeners,
            List<SubsystemSpec> subsystems,
            int reactors,
            int maxQueues,
            @Nullable Path stateDirectory) {
        this(
                listeners.stream().map(ListenerSpec::of).toList(),
                subsystems,
                reactors,
                maxQueues,
                Limits.DEFAULT_TRANSFER_BYTES,
                stateDirectory);
    }
}
