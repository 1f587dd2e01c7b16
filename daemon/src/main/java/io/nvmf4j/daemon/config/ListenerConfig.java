package io.nvmf4j.daemon.config;

import io.nvmf4j.proto.fabrics.Endpoint;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.target.AnaState;
import io.nvmf4j.target.Listener;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * A listener.
 *
 * @param waitsForAddress whether a failure to listen is retried, instead of being an error
 */
public record ListenerConfig(
        URI address,
        Optional<Integer> id,
        Optional<Set<String>> subsystems,
        Map<Integer, AnaState> anaStates,
        List<URI> referrals,
        Optional<Integer> typeOfService,
        Optional<Duration> ackTimeout,
        boolean waitsForAddress) {
    public Endpoint endpoint() {
        return NvmeUri.of(address).endpoint();
    }

    public boolean offers(String nqn) {
        return subsystems.map(nqns -> nqns.contains(nqn)).orElse(true);
    }

    public Listener.Builder builder() {
        Listener.Builder builder = Listener.builder(address);
        if (waitsForAddress) {
            builder.waitForAddress();
        }
        id.ifPresent(builder::portId);
        subsystems.ifPresent(builder::subsystems);
        anaStates.forEach(builder::anaState);
        referrals.forEach(builder::referral);
        typeOfService.ifPresent(builder::typeOfService);
        ackTimeout.ifPresent(builder::ackTimeout);
        return builder;
    }
}
