package io.nvmf4j.target.engine;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import io.nvmf4j.proto.Nqn;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What the target remembers of a subsystem while it is removed, and in the state directory across restarts: the disks that it
 * served, and the hosts that know them. The control reactor owns it.
 */
final class SubsystemState {
    private static final System.Logger LOG = System.getLogger(SubsystemState.class.getPackageName());

    private static final String HISTORY = ".namespaces";

    final KnownHosts hosts;
    private final @Nullable Path historyFile;
    private NsidHistory history;

    private SubsystemState(KnownHosts hosts, NsidHistory history, @Nullable Path historyFile) {
        this.hosts = hosts;
        this.history = history;
        this.historyFile = historyFile;
    }

    static SubsystemState inMemory(Registry registry) {
        return new SubsystemState(new KnownHosts(files(null, registry)), NsidHistory.EMPTY, null);
    }

    /** It blocks if there is a state directory. */
    static SubsystemState load(String nqn, TargetSpec target, Registry registry) throws IOException {
        Path stateDirectory = target.stateDirectory();
        if (stateDirectory == null) {
            return inMemory(registry);
        }
        String name = nameOf(nqn, target, stateDirectory);
        Path historyFile = stateDirectory.resolve(name + HISTORY);
        KnownHosts hosts = KnownHosts.load(files(stateDirectory.resolve(name + ".hosts"), registry));
        return new SubsystemState(hosts, NsidHistory.load(historyFile), historyFile);
    }

    /**
     * Unrelated targets on one machine share the default NQN and the default directory, and only their ports differ. So that
     * record is named after one port, and a link leads to it from each other port on which it was served.
     */
    private static String nameOf(String nqn, TargetSpec target, Path directory) throws IOException {
        List<Path> files = target.listeners().stream()
                .map(listener -> DerivedIds.of(
                        "subsystem", nqn, Integer.toString(listener.endpoint().port())))
                .distinct()
                .map(name -> directory.resolve(name + HISTORY))
                .toList();
        if (!nqn.startsWith(Nqn.DEFAULT_PREFIX) || files.isEmpty()) {
            return DerivedIds.of("subsystem", nqn).toString();
        }
        Path found = files.stream()
                .filter(file -> Files.exists(file, NOFOLLOW_LINKS))
                .findFirst()
                .orElse(files.getFirst());
        Path name = Files.isSymbolicLink(found) ? Files.readSymbolicLink(found) : directory.relativize(found);
        for (Path file : files) {
            if (!file.equals(found) && !file.endsWith(name) && Files.notExists(file, NOFOLLOW_LINKS)) {
                try {
                    Files.createSymbolicLink(Files.createDirectories(directory).resolve(file.getFileName()), name);
                } catch (IOException e) {
                    LOG.log(Level.ERROR, "cannot make the link " + file + " (" + e + "): make room there");
                }
            }
        }
        return name.toString().replace(HISTORY, "");
    }

    private static HostFiles files(@Nullable Path directory, Registry registry) {
        return new HostFiles(directory, registry.controlLane.reactor, registry.platform.blocking());
    }

    NsidHistory history() {
        return history;
    }

    /** No host has seen a later one. */
    long generation() {
        return Math.max(history.generation(), hosts.highestLoaded());
    }

    /**
     * Stores the history that is about to be in force. It blocks, and may be called off the reactor during a change.
     *
     * @throws IOException if it cannot, and an nsid changes its disk; a full state directory stops no other change
     */
    void store(NsidHistory next) throws IOException {
        if (historyFile == null || next.equals(history)) {
            return;
        }
        try {
            StateFiles.replace(historyFile, next.text());
        } catch (IOException e) {
            String message = "cannot keep state in " + historyFile.getParent() + " (" + e
                    + "): make it writable, or choose another directory";
            if (next.generation() != history.generation()) {
                throw new IOException(message, e);
            }
            LOG.log(Level.ERROR, message);
        }
    }

    void enter(NsidHistory next, String nqn) {
        next.describeChanges(history, nqn).forEach(line -> LOG.log(Level.WARNING, line));
        history = next;
    }
}
