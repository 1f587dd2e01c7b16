package io.nvmf4j.daemon.config;

import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Subsystem;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A subsystem.
 *
 * @param hosts the allowed hosts by NQN, with their keys. If it is empty and {@code anyHost} is false, only hosts on
 * loopback listeners are admitted.
 */
public record SubsystemConfig(
        String nqn,
        boolean anyHost,
        Optional<Map<String, Optional<HostKeys>>> hosts,
        Optional<String> serial,
        Optional<String> model,
        Optional<String> firmware,
        int minControllerId,
        int maxControllerId,
        Optional<Integer> maxIoQueues,
        List<NamespaceConfig> namespaces) {
    /** The builder has everything but the namespaces. */
    public Subsystem.Builder builder() {
        Subsystem.Builder builder = Subsystem.builder(nqn).controllerIds(minControllerId, maxControllerId);
        if (anyHost) {
            builder.allowAnyHost();
        }
        hosts.ifPresent(listed -> {
            builder.allowHosts(listed.keySet());
            listed.forEach((host, keys) -> keys.ifPresent(present -> builder.allowHost(host, present)));
        });
        serial.ifPresent(builder::serial);
        model.ifPresent(builder::model);
        firmware.ifPresent(builder::firmware);
        maxIoQueues.ifPresent(builder::maxIoQueues);
        return builder;
    }
}
