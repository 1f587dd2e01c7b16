package io.nvmf4j.target.engine;

import io.nvmf4j.proto.DiscoveryLog;
import io.nvmf4j.proto.Endpoint;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A listener as it was asked for.
 *
 * @param subsystems null for all
 * @param anaStates by group; the others are optimized
 */
public record ListenerSpec(
        Endpoint endpoint,
        int portId,
        @Nullable Set<String> subsystems,
        Map<Integer, Integer> anaStates,
        List<DiscoveryLog.Entry> referrals,
        boolean waits) {
    public static final int ANY_ID = -1;

    public static ListenerSpec of(Endpoint endpoint) {
        return new ListenerSpec(endpoint, ANY_ID, null, Map.of(), List.of(), false);
    }

    boolean offers(String nqn) {
        return subsystems == null || subsystems.contains(nqn);
    }
}
