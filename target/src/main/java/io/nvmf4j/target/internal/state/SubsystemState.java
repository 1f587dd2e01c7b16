package io.nvmf4j.target.internal.state;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import io.nvmf4j.core.reactor.Reactor;
import io.nvmf4j.target.internal.spec.DerivedIds;
import io.nvmf4j.target.internal.spec.TargetSpec;
import java.io.IOException;
import java.lang.System.Logger.Level;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * The disks that a subsystem has served, and the hosts that know them. It is kept while the subsystem is removed, and
 * in the state directory across restarts. The control reactor owns it.
 */
public final class SubsystemState {
    private static final System.Logger LOG = System.getLogger(SubsystemState.class.getPackageName());

    private static final String HISTORY = ".namespaces";

    public final KnownHosts hosts;
    private final @Nullable Path historyFile;
    private NsidHistory history;

    private SubsystemState(KnownHosts hosts, NsidHistory history, @Nullable Path historyFile) {
        this.hosts = hosts;
        this.history = history;
        this.historyFile = historyFile;
    }

    public static SubsystemState inMemory(Reactor control, Executor blocking) {
        return new SubsystemState(new KnownHosts(new KnownHostFiles(null, control, blocking)), NsidHistory.EMPTY, null);
    }

    /** It blocks if there is a state directory. */
    public static SubsystemState load(String nqn, TargetSpec target, Reactor control, Executor blocking)
            throws IOException {
        Path directory = target.stateDirectory();
        if (directory == null) {
            return inMemory(control, blocking);
        }
        List<Integer> ports = target.distinguishingPorts(nqn);
        String name = ports.isEmpty() ? DerivedIds.of("subsystem", nqn).toString() : nameByPort(nqn, ports, directory);
        Path historyFile = directory.resolve(name + HISTORY);
        KnownHosts hosts = KnownHosts.load(new KnownHostFiles(directory.resolve(name + ".hosts"), control, blocking));
        return new SubsystemState(hosts, NsidHistory.load(historyFile), historyFile);
    }

    /**
     * Names the state after one of the ports, and makes a symbolic link to it for each of the others. The target then finds it
     * again for as long as it keeps any of those ports.
     */
    private static String nameByPort(String nqn, List<Integer> ports, Path directory) throws IOException {
        List<Path> files = ports.stream()
                .map(port -> directory.resolve(DerivedIds.of("subsystem", nqn, port.toString()) + HISTORY))
                .toList();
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

    public NsidHistory history() {
        return history;
    }

    /** The latest generation, which no host's record exceeds. */
    public long generation() {
        return Math.max(history.generation(), hosts.highestLoaded());
    }

    /**
     * Stores the history that is about to apply. It blocks, and may be called off the reactor during a change.
     *
     * @throws IOException if it cannot be stored and an nsid changes its disk. Otherwise a failure is only logged, so
     *     that a full state directory blocks no other change.
     */
    public void store(NsidHistory next) throws IOException {
        if (historyFile == null || next.equals(history)) {
            return;
        }
        try {
            StateFiles.replace(historyFile, next.text());
        } catch (IOException e) {
            IOException failure = StateFiles.cannotKeepState(historyFile.getParent(), e);
            if (next.generation() != history.generation()) {
                throw failure;
            }
            LOG.log(Level.ERROR, failure.getMessage());
        }
    }

    public void setHistory(NsidHistory next, String nqn) {
        next.describeChanges(history, nqn).forEach(line -> LOG.log(Level.WARNING, line));
        history = next;
    }
}
