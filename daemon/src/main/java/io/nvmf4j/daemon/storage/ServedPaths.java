package io.nvmf4j.daemon.storage;

import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.internal.spec.DerivedIds;
import io.nvmf4j.target.internal.state.MarkerFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Records the paths and the configured identifiers that have been served, so that {@code create = true} never puts a blank
 * file in the place of one that is missing. Thread-safe; its methods may block.
 */
public final class ServedPaths {
    private final Optional<Path> stateDirectory;
    private final MarkerFiles markers;

    public ServedPaths(Optional<Path> stateDirectory) {
        this.stateDirectory = stateDirectory;
        this.markers = new MarkerFiles(stateDirectory.orElse(null), ".served");
    }

    void add(NamespaceConfig namespace) throws IOException {
        if (!namespace.fromCommandLine() && !namespace.storage().isInMemory()) {
            for (UUID name : namesOf(namespace)) {
                markers.add(name);
            }
        }
    }

    /**
     * Migrates a state directory of format 1, which shows that storage was served but not which. So every namespace with
     * configured identifiers counts as served. Call it before anything else writes to the directory.
     */
    public void migrate(List<NamespaceConfig> namespaces) throws IOException {
        List<NamespaceConfig> named = namespaces.stream()
                .filter(namespace ->
                        namespace.create() && !namespace.identifiers().isEmpty())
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
                && namesOf(namespace).stream().anyMatch(markers::contains)) {
            String settings =
                    namespace.identifiers().stream().map(Map.Entry::getKey).collect(Collectors.joining(" and "));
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

    /** The markers of a namespace. Its identifiers have markers too, since hosts follow them to another path. */
    private static List<UUID> namesOf(NamespaceConfig namespace) {
        List<UUID> names = new ArrayList<>();
        if (namespace.storage().isPath()) {
            names.add(DerivedIds.of("path", namespace.storage().backend()));
        }
        namespace
                .identifiers()
                .forEach(
                        id -> names.add(DerivedIds.of(id.getKey(), id.getValue().toString())));
        return names;
    }
}
