package io.nvmf4j.cli;

import io.nvmf4j.target.TargetStatus;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The target's status at one moment, joined with the namespaces that it does not have yet. Immutable. */
record Overview(
        long nanos, TargetStatus status, List<Volume> volumes, List<String> hostProblems, Optional<Reload> lastReload) {
    /**
     * A namespace that is serving, waiting, hung, failing, standby, inaccessible or closing. Only one that waits has no
     * status.
     */
    record Volume(
            String nqn,
            int nsid,
            String backend,
            String state,
            Optional<String> problem,
            Optional<NamespaceStatus> status) {
        String name() {
            return "namespace " + nsid + " of " + nqn;
        }
    }

    static Overview take(Served served, Optional<Reload> lastReload) throws IOException {
        TargetStatus status = served.target().status();
        long nanos = System.nanoTime();
        Map<String, Served.Wanted> wanted = new LinkedHashMap<>();
        served.namespaces().forEach(one -> wanted.put(one.nsid() + " " + one.nqn(), one));
        List<Volume> volumes = new ArrayList<>();
        for (NamespaceStatus namespace : status.namespaces()) {
            Served.Wanted own =
                    namespace.closing() ? null : wanted.remove(namespace.nsid() + " " + namespace.subsystemNqn());
            volumes.add(new Volume(
                    namespace.subsystemNqn(),
                    namespace.nsid(),
                    own == null ? "" : own.backend(),
                    stateOf(namespace),
                    namespace
                            .problem()
                            .or(() -> namespace.flushFailure().map(why -> "every flush fails: " + why))
                            .or(() -> Optional.of("its storage does not answer").filter(_ -> namespace.hung())),
                    Optional.of(namespace)));
        }
        for (Served.Wanted one : wanted.values()) {
            Optional<String> problem = one.problem().or(() -> Optional.of("it is being opened"));
            volumes.add(new Volume(one.nqn(), one.nsid(), one.backend(), "waiting", problem, Optional.empty()));
        }
        volumes.sort(Comparator.comparing(Volume::nqn).thenComparingInt(Volume::nsid));
        return new Overview(nanos, status, volumes, served.hostProblems(), lastReload);
    }

    private static String stateOf(NamespaceStatus namespace) {
        if (namespace.closing()) {
            return "closing";
        } else if (namespace.flushFailure().isPresent() && namespace.problem().isEmpty()) {
            return "failing";
        } else if (!namespace.accessible()) {
            return namespace.problem().isPresent() ? "inaccessible" : "standby";
        }
        return namespace.hung() ? "hung" : "serving";
    }

    /** Empty while the target is healthy. */
    List<String> problems() {
        List<String> problems = new ArrayList<>();
        status.listeners()
                .forEach(listener -> listener.problem()
                        .ifPresent(problem -> problems.add(listener.uri() + " is waiting: " + problem)));
        volumes.forEach(volume -> volume.problem()
                .ifPresent(problem -> problems.add(volume.name() + " is " + volume.state() + ": " + problem)));
        problems.addAll(hostProblems);
        return problems;
    }

    String health() {
        return problems().isEmpty() ? "ok" : "degraded";
    }
}
