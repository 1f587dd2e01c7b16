package io.nvmf4j.daemon.config;

import io.nvmf4j.target.Target;
import io.nvmf4j.target.internal.spec.TransportSpec;
import java.util.Optional;

/** The settings of {@code [target]} that go to the transports. One that is empty has the target's default. */
public record TransportConfig(
        Optional<Integer> inCapsuleBytes, Optional<Boolean> relaxedOrdering, Optional<Boolean> sharedReceiveQueues) {
    public static final TransportConfig DEFAULTS =
            new TransportConfig(Optional.empty(), Optional.empty(), Optional.empty());

    /** Reads an in-capsule size, or throws with the cause and the remedy. */
    public static int parseInCapsuleBytes(String text) {
        return TransportSpec.requireInCapsuleBytes(Sizes.parse(text));
    }

    /** These settings, and where they are empty the others. */
    public TransportConfig or(TransportConfig others) {
        return new TransportConfig(
                inCapsuleBytes.or(others::inCapsuleBytes),
                relaxedOrdering.or(others::relaxedOrdering),
                sharedReceiveQueues.or(others::sharedReceiveQueues));
    }

    public TransportSpec spec() {
        return new TransportSpec(
                inCapsuleBytes.orElse(TransportSpec.DEFAULTS.inCapsuleBytes()),
                relaxedOrdering.orElse(TransportSpec.DEFAULTS.relaxedOrdering()),
                sharedReceiveQueues.orElse(TransportSpec.DEFAULTS.sharedReceiveQueues()));
    }

    public void applyTo(Target.Builder builder) {
        inCapsuleBytes.ifPresent(builder::inCapsuleBytes);
        relaxedOrdering.ifPresent(builder::relaxedOrdering);
        sharedReceiveQueues.ifPresent(builder::sharedReceiveQueues);
    }
}
