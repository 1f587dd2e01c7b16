package io.nvmf4j.cli;

import io.nvmf4j.target.Target;
import java.io.Closeable;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** A running target together with what {@code serve} was asked for. Thread-safe. */
interface Served extends Closeable {
    /** A namespace that was asked for, with the reason if it is not served. */
    record Wanted(String nqn, int nsid, String backend, Optional<String> problem) {}

    Target target();

    Optional<Path> configFile();

    /** It never waits. */
    List<Wanted> namespaces();

    /** A sentence for each host that is kept out because its key file cannot be used. It never waits. */
    default List<String> hostProblems() {
        return List.of();
    }

    /** Whatever goes wrong is in the result. */
    Reload reload(boolean dryRun);
}
