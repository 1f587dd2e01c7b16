package io.nvmf4j.daemon.reload;

import io.nvmf4j.daemon.config.Config;
import io.nvmf4j.daemon.config.NamespaceConfig;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/**
 * The size that hosts last saw of each configured namespace. To a host, other storage under the same identifiers is the
 * same disk, and a disk never shrinks. So the size is kept while the namespace waits. The reconciler's lock guards it.
 */
final class DiskSizes {
    private record Disk(NamespaceConfig namespace, long sizeBytes) {}

    private final Map<String, Disk> byName = new HashMap<>();

    void record(NamespaceConfig namespace, long sizeBytes) {
        byName.put(namespace.name(), new Disk(namespace, sizeBytes));
    }

    /** Call it when the namespace gets another disk although its identifiers stay. */
    void forget(NamespaceConfig namespace) {
        byName.remove(namespace.name());
    }

    /** Forgets the namespaces that were removed or disabled. */
    void retain(Config config) {
        byName.keySet().retainAll(config.namespaces().map(NamespaceConfig::name).collect(Collectors.toSet()));
    }

    /** Why the namespace may not be served from storage of this size, if it may not. */
    Optional<String> findShrinkage(NamespaceConfig namespace, long sizeBytes) {
        return Optional.ofNullable(byName.get(namespace.name()))
                .filter(disk -> namespace.hasConfiguredIds() && namespace.hasIdentifiersOf(disk.namespace()))
                .filter(disk -> sizeBytes < disk.sizeBytes())
                .map(disk -> cannotShrink(disk.sizeBytes(), sizeBytes)
                        + ": enlarge the new storage, or give the namespace another uuid and nguid");
    }

    static String cannotShrink(long fromBytes, long toBytes) {
        return "cannot shrink from " + fromBytes + " to " + toBytes + " bytes, since hosts may have data there";
    }
}
