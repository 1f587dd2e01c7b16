package io.nvmf4j.daemon.status;

import io.nvmf4j.daemon.config.NamespaceConfig;
import io.nvmf4j.daemon.reload.Reconciler;
import io.nvmf4j.daemon.reload.ReloadResult;
import io.nvmf4j.daemon.storage.NamespaceStorage;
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
public record Overview(
        long nanos,
        TargetStatus status,
        List<Namespace> namespaces,
        List<String> hostProblems,
        Optional<ReloadResult> lastReload) {
    /**
     * A namespace that is serving, waiting, hung, failing, standby, inaccessible or closing. Only one that waits has no
     * status.
     */
    record Namespace(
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

    public static Overview take(Reconciler reconciler, Optional<ReloadResult> lastReload) throws IOException {
        TargetStatus status = reconciler.target().status();
        long nanos = System.nanoTime();
        Map<String, NamespaceStorage> wanted = new LinkedHashMap<>();
        reconciler.storage().forEach(one -> wanted.put(one.config().name(), one));
        List<Namespace> namespaces = new ArrayList<>();
        for (NamespaceStatus namespace : status.namespaces()) {
            NamespaceStorage own = namespace.closing()
                    ? null
                    : wanted.remove(NamespaceConfig.name(namespace.subsystemNqn(), namespace.nsid()));
            namespaces.add(new Namespace(
                    namespace.subsystemNqn(),
                    namespace.nsid(),
                    own == null ? "" : own.config().storage().backend(),
                    stateOf(namespace),
                    namespace
                            .problem()
                            .or(() -> namespace.flushFailure().map(why -> "every flush fails: " + why))
                            .or(() -> Optional.of("its storage does not answer").filter(_ -> namespace.hung())),
                    Optional.of(namespace)));
        }
        for (NamespaceStorage one : wanted.values()) {
            Optional<String> problem = one.problem().or(() -> Optional.of("it is being opened"));
            namespaces.add(new Namespace(
                    one.config().nqn(),
                    one.config().nsid(),
                    one.config().storage().backend(),
                    "waiting",
                    problem,
                    Optional.empty()));
        }
        namespaces.sort(Comparator.comparing(Namespace::nqn).thenComparingInt(Namespace::nsid));
        return new Overview(
                nanos,
                status,
                namespaces,
                List.copyOf(reconciler.config().keptOut().values()),
                lastReload);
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
        namespaces.forEach(namespace -> namespace
                .problem()
                .ifPresent(problem -> problems.add(namespace.name() + " is " + namespace.state() + ": " + problem)));
        problems.addAll(hostProblems);
        return problems;
    }

    String health() {
        return problems().isEmpty() ? "ok" : "degraded";
    }
}
