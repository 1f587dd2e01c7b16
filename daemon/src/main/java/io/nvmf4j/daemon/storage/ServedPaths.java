package io.nvmf4j.daemon.storage;

import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.internal.spec.DerivedIds;
import io.nvmf4j.target.internal.state.StateFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/**
 * The paths and the configured identifiers that have been served, so that {@code create = true} puts no blank file in the
 * place of a missing one. Each is an empty file in the state directory, if there is one. Thread-safe; its methods may block.
 */
public final class ServedPaths {
    private static final UUID NONE = new UUID(0, 0);

    private final Optional<Path> stateDirectory;
    private final Set<UUID> inThisRun = ConcurrentHashMap.newKeySet();

    public ServedPaths(Optional<Path> stateDirectory) {
        this.stateDirectory = stateDirectory;
    }

    void add(NamespaceConfig namespace) throws IOException {
        if (namespace.strict() || namespace.storage().isInMemory()) {
            return;
        }
        for (UUID name : namesOf(namespace).stream().filter(inThisRun::add).toList()) {
            Path marker = markerOf(name).orElse(null);
            if (marker != null && Files.notExists(marker)) {
                StateFiles.replace(marker, "");
            }
        }
    }

    /**
     * Migrates a state directory of format 1, which shows that storage was served but not which. Each namespace that hosts know
     * by configured identifiers may have been. Call it before anything else writes there.
     */
    public void migrate(List<NamespaceConfig> namespaces) throws IOException {
        List<NamespaceConfig> named = namespaces.stream()
                .filter(namespace ->
                        namespace.create() && !identifiersOf(namespace).isEmpty())
                .toList();
        if (stateDirectory.isEmpty() || named.isEmpty()) {
            return;
        }
        List<String> names;
        try (Stream<Path> files = Files.list(stateDirectory.get())) {
            names = files.map(Path::toString).toList();
        }
        if (names.stream().anyMatch(name -> name.endsWith(".epoch"))
                && names.stream().noneMatch(name -> name.endsWith(".namespaces"))) {
            for (NamespaceConfig namespace : named) {
                add(namespace);
            }
        }
    }

    /** Throws {@link StorageNotReadyException} if opening the namespace would create a file for one that was served. */
    void requireNotLost(NamespaceConfig namespace) throws StorageNotReadyException {
        String path = namespace.storage().backend();
        if (namespace.create()
                && Files.notExists(Path.of(path))
                && namesOf(namespace).stream().anyMatch(this::wasServed)) {
            String settings = String.join(" and ", identifiersOf(namespace).keySet());
            throw new StorageNotReadyException("the volume at " + Text.quote(path)
                    + " was served before and is missing: mount or restore it. To start afresh"
                    + " with a blank disk, "
                    + (settings.isEmpty()
                            ? ""
                            : "make sure that the namespace has a new " + settings + " and is reloaded, then ")
                    + "run 'umask 077; truncate -s " + namespace.sizeBytes().orElseThrow()
                    + " FILE' as the target's user");
        }
    }

    private boolean wasServed(UUID name) {
        return inThisRun.contains(name)
                || markerOf(name).filter(marker -> !Files.notExists(marker)).isPresent();
    }

    /** Its identifiers count too, since hosts follow them to another path. */
    private static List<UUID> namesOf(NamespaceConfig namespace) {
        List<UUID> names = new ArrayList<>();
        if (namespace.storage().isPath()) {
            names.add(DerivedIds.of("path", namespace.storage().backend()));
        }
        identifiersOf(namespace).forEach((setting, id) -> names.add(DerivedIds.of(setting, id.toString())));
        return names;
    }

    private static Map<String, UUID> identifiersOf(NamespaceConfig namespace) {
        Map<String, UUID> ids = new LinkedHashMap<>();
        namespace.uuid().ifPresent(id -> ids.put("uuid", id));
        namespace.nguid().ifPresent(id -> ids.put("nguid", id));
        ids.values().removeIf(NONE::equals);
        return ids;
    }

    private Optional<Path> markerOf(UUID name) {
        return stateDirectory.map(directory -> directory.resolve(name + ".served"));
    }
}
