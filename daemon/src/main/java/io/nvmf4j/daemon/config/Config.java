package io.nvmf4j.daemon.config;

import io.nvmf4j.core.machine.CpuList;
import io.nvmf4j.target.internal.spec.ReactorSpec;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * The desired state of a target, from a configuration file or from the flags of {@code serve}. A setting that is empty
 * has the target's default. Immutable.
 *
 * @param keptOut a message for each host, by NQN, that cannot connect because its key file cannot be used
 * @param file the absolute path of the file that it was read from, if any
 * @param lines the line of each namespace in that file, by {@link NamespaceConfig#name}
 */
public record Config(
        Settings settings,
        List<ListenerConfig> listeners,
        List<SubsystemConfig> subsystems,
        Map<String, String> keptOut,
        Optional<Path> file,
        Map<String, Integer> lines) {
    public Stream<NamespaceConfig> namespaces() {
        return subsystems.stream().flatMap(subsystem -> subsystem.namespaces().stream());
    }

    /** The namespace's line in the file, or 0. */
    public int lineOf(NamespaceConfig namespace) {
        return lines.getOrDefault(namespace.name(), 0);
    }

    /** The settings that only a restart can change. */
    public record Settings(
            Optional<Integer> reactors,
            Optional<CpuList> cpus,
            Optional<Integer> maxQueues,
            Optional<Integer> maxTransferBytes,
            TransportConfig transport,
            Optional<Path> stateDirectory,
            Optional<Path> control,
            Optional<String> metrics) {
        public static final Settings DEFAULTS = new Settings(
                Optional.empty(),
                Optional.empty(),
                Optional.empty(),
                Optional.empty(),
                TransportConfig.DEFAULTS,
                Optional.empty(),
                Optional.empty(),
                Optional.empty());

        /** Throws {@link IllegalArgumentException} if {@code reactors} and {@code cpus} disagree. */
        public ReactorSpec reactorSpec() {
            return new ReactorSpec(reactors.orElse(0), cpus.orElse(CpuList.EMPTY));
        }
    }
}
