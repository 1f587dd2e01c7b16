package io.nvmf4j.cli;

import io.nvmf4j.cli.config.Config.Volume;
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
final class ServedPaths {
    private static final UUID NONE = new UUID(0, 0);

    private final Optional<Path> stateDirectory;
    private final Set<UUID> inThisRun = ConcurrentHashMap.newKeySet();

    ServedPaths(Optional<Path> stateDirectory) {
        this.stateDirectory = stateDirectory;
    }

    void add(Volume volume) throws IOException {
        if (volume.storage().isInMemory()) {
            return;
        }
        for (UUID name : namesOf(volume).stream().filter(inThisRun::add).toList()) {
            Path marker = markerOf(name).orElse(null);
            if (marker != null && Files.notExists(marker)) {
                StateFiles.replace(marker, "");
            }
        }
    }

    /**
     * Migrates a state directory of format 1, which shows that storage was served but not which. Each volume that hosts know
     * by configured identifiers may have been. Call it before anything else writes there.
     */
    void migrate(List<Volume> volumes) throws IOException {
        if (stateDirectory.isEmpty()) {
            return;
        }
        List<String> names;
        try (Stream<Path> files = Files.list(stateDirectory.get())) {
            names = files.map(Path::toString).toList();
        }
        if (names.stream().anyMatch(name -> name.endsWith(".epoch"))
                && names.stream().noneMatch(name -> name.endsWith(".namespaces"))) {
            for (Volume volume : volumes) {
                if (volume.create() && !identifiersOf(volume).isEmpty()) {
                    add(volume);
                }
            }
        }
    }

    /** Throws {@link Disk.Late} if opening the volume would create a file for one that was served. */
    void requireNotLost(Volume volume) throws Disk.Late {
        String path = volume.storage().backend();
        if (volume.create()
                && Files.notExists(Path.of(path))
                && namesOf(volume).stream().anyMatch(this::wasServed)) {
            String settings = String.join(" and ", identifiersOf(volume).keySet());
            throw new Disk.Late("the volume at " + Text.quote(path)
                    + " was served before and is missing: mount or restore it. To start afresh"
                    + " with a blank disk, "
                    + (settings.isEmpty()
                            ? ""
                            : "make sure that the namespace has a new " + settings + " and is reloaded, then ")
                    + "run 'umask 077; truncate -s " + volume.sizeBytes().orElseThrow()
                    + " FILE' as the target's user");
        }
    }

    private boolean wasServed(UUID name) {
        return inThisRun.contains(name)
                || markerOf(name).filter(marker -> !Files.notExists(marker)).isPresent();
    }

    /** Its identifiers count too, since hosts follow them to another path. */
    private static List<UUID> namesOf(Volume volume) {
        List<UUID> names = new ArrayList<>();
        if (volume.storage().isPath()) {
            names.add(DerivedIds.of("path", volume.storage().backend()));
        }
        identifiersOf(volume).forEach((setting, id) -> names.add(DerivedIds.of(setting, id.toString())));
        return names;
    }

    private static Map<String, UUID> identifiersOf(Volume volume) {
        Map<String, UUID> ids = new LinkedHashMap<>();
        volume.uuid().ifPresent(id -> ids.put("uuid", id));
        volume.nguid().ifPresent(id -> ids.put("nguid", id));
        ids.values().removeIf(NONE::equals);
        return ids;
    }

    private Optional<Path> markerOf(UUID name) {
        return stateDirectory.map(directory -> directory.resolve(name + ".served"));
    }
}
