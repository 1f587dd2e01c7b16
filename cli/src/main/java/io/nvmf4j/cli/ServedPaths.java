package io.nvmf4j.cli;

import io.nvmf4j.cli.config.Config.Volume;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.engine.DerivedIds;
import io.nvmf4j.target.engine.StateFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The paths that have been served, so that {@code create = true} puts no blank file in the place of a missing one. Each is
 * an empty file in the state directory, if there is one. Thread-safe; its methods may block.
 */
final class ServedPaths {
    private final Optional<Path> stateDirectory;
    private final Set<String> inThisRun = ConcurrentHashMap.newKeySet();

    ServedPaths(Optional<Path> stateDirectory) {
        this.stateDirectory = stateDirectory;
    }

    void add(Volume volume) throws IOException {
        Path marker = markerOf(volume).orElse(null);
        if (volume.storage().isPath()
                && inThisRun.add(volume.storage().backend())
                && marker != null
                && Files.notExists(marker)) {
            StateFiles.replace(marker, "");
        }
    }

    /** Throws {@link Disk.Late} if opening the volume would create a file where another was served. */
    void requireNotLost(Volume volume) throws Disk.Late {
        String path = volume.storage().backend();
        if (volume.create()
                && Files.notExists(Path.of(path))
                && (inThisRun.contains(path)
                        || markerOf(volume)
                                .filter(marker -> !Files.notExists(marker))
                                .isPresent())) {
            throw new Disk.Late(Text.quote(path)
                    + " was served before and is missing: mount or restore it. To start afresh"
                    + " with a blank disk, "
                    + (volume.uuid().isPresent() ? "give the namespace a new uuid and reload, then " : "")
                    + "make the file with 'truncate -s " + volume.sizeBytes().orElseThrow() + "'");
        }
    }

    private Optional<Path> markerOf(Volume volume) {
        return stateDirectory.map(directory ->
                directory.resolve(DerivedIds.of("path", volume.storage().backend()) + ".served"));
    }
}
