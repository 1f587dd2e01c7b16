package io.nvmf4j.daemon.config;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.target.Namespace;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * A namespace.
 *
 * @param fromCommandLine true for storage that the command line names. It is never waited for, it must have exactly
 *     {@code sizeBytes} when it is opened, and {@code create} applies even if the path was served before.
 * @param anaGroup 0 for the target's default
 */
public record NamespaceConfig(
        String nqn,
        int nsid,
        StorageConfig storage,
        Optional<Long> sizeBytes,
        boolean create,
        boolean fromCommandLine,
        Optional<UUID> uuid,
        Optional<UUID> nguid,
        int anaGroup,
        Optional<Boolean> reservations,
        long maxIops,
        long maxBytesPerSecond) {
    /** A namespace that the command line names. With a size, a missing file is created. */
    public static NamespaceConfig fromCommandLine(
            String nqn, int nsid, StorageConfig storage, Optional<Long> sizeBytes) {
        return new NamespaceConfig(
                nqn,
                nsid,
                storage,
                sizeBytes,
                sizeBytes.isPresent(),
                true,
                Optional.empty(),
                Optional.empty(),
                0,
                Optional.empty(),
                0,
                0);
    }

    public String name() {
        return name(nqn, nsid);
    }

    /** How messages name a namespace. No two in a configuration have the same name. */
    public static String name(String nqn, int nsid) {
        return "namespace " + nsid + " of " + nqn;
    }

    /** The file or device. Call it only if {@link StorageConfig#isPath}. */
    public Path path() {
        return Path.of(storage.backend());
    }

    /** Smaller storage is extended to this size. It is 0 if nothing is to be extended. */
    public long minSizeBytes() {
        return fromCommandLine ? 0 : sizeBytes.orElse(0L);
    }

    /** Names the storage within the subsystem. A reload keeps storage open if both configurations have its key. */
    public String storageKey() {
        return nqn + "\n" + (storage.isInMemory() ? Integer.toString(nsid) : storage.name());
    }

    /** Whether the configuration sets both identifiers, so that neither is derived from the storage. */
    public boolean hasConfiguredIds() {
        return uuid.isPresent() && nguid.isPresent();
    }

    /** The UUID and NGUID that are set, but for the zero value, which means that the namespace has none. */
    public List<Map.Entry<String, UUID>> identifiers() {
        return Stream.of(uuid.map(id -> Map.entry("uuid", id)), nguid.map(id -> Map.entry("nguid", id)))
                .flatMap(Optional::stream)
                .filter(setting -> !setting.getValue().equals(NamespaceReader.NONE))
                .toList();
    }

    public boolean hasIdentifiersOf(NamespaceConfig other) {
        return nsid == other.nsid && uuid.equals(other.uuid) && nguid.equals(other.nguid);
    }

    public Namespace on(Backend backend) {
        Namespace.Builder builder =
                Namespace.builder(backend).nsid(nsid).maxIops(maxIops).maxBytesPerSecond(maxBytesPerSecond);
        if (anaGroup != 0) {
            builder.anaGroup(anaGroup);
        }
        uuid.ifPresent(builder::uuid);
        nguid.ifPresent(builder::nguid);
        reservations.ifPresent(builder::reservations);
        return builder.build();
    }
}
