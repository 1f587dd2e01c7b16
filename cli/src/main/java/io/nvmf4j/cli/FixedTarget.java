package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.target.Namespace;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentMap;
import java.util.stream.IntStream;

/**
 * A target that the command line describes. A reload can only find that its storage has grown or was replaced. Thread-safe.
 *
 * @param backends those that are served, by nsid
 */
record FixedTarget(
        Target target,
        Subsystem subsystem,
        BackendOptions storage,
        ConcurrentMap<Integer, Backend> backends,
        Template template)
        implements Served {
    /** Describes the subsystem without its namespaces. */
    interface Template {
        Subsystem.Builder builder() throws IOException;
    }

    @Override
    public Optional<Path> configFile() {
        return Optional.empty();
    }

    @Override
    public List<Wanted> namespaces() {
        return IntStream.rangeClosed(1, storage.names.size())
                .mapToObj(nsid -> new Wanted(
                        subsystem.nqn(),
                        nsid,
                        path(nsid),
                        backends.containsKey(nsid)
                                ? Optional.empty()
                                : Optional.of("its storage was replaced, and a reload must open the new one")))
                .toList();
    }

    @Override
    public synchronized Reload reload(boolean dryRun) {
        Reload reload = new Reload(dryRun);
        try {
            Map<Integer, StorageCheck> checks = new HashMap<>();
            backends.forEach((nsid, backend) -> checks.put(nsid, StorageCheck.start(backend, path(nsid))));
            StorageCheck.await(checks.values());
            checks.values().removeIf(StorageCheck::isReplaced);
            Growth growth = new Growth();
            for (NamespaceStatus namespace : target.status().namespaces()) {
                String name = name(namespace.nsid());
                StorageCheck check = checks.get(namespace.nsid());
                if (check != null && !namespace.closing()) {
                    growth.add(name, check, namespace.sizeBytes(), 0);
                    namespace
                            .flushFailure()
                            .ifPresent(failure -> reload.warnings.add(name + " cannot be flushed: " + failure));
                }
            }
            growth.apply(reload);
            if (!dryRun) {
                // Replaced storage is closed first, because it may now be at another of the paths, and is locked.
                backends.keySet().retainAll(checks.keySet());
                put();
            }
            for (int nsid = 1; nsid <= storage.names.size(); nsid++) {
                if (!checks.containsKey(nsid)) {
                    if (!dryRun) {
                        serveAnew(nsid);
                    }
                    reload.changes.add(StorageCheck.describeReplacement(name(nsid), path(nsid)));
                }
            }
        } catch (IOException | RuntimeException e) {
            reload.errors.add(Failures.describe(e));
        }
        return reload;
    }

    private void serveAnew(int nsid) throws IOException {
        CompletableFuture<Backend> opening = Background.call(() -> storage.open(path(nsid)));
        Background.await(List.of(opening), Transition.OPENING_TIME);
        try {
            backends.put(nsid, Background.result(opening));
            put();
        } catch (IOException | IllegalArgumentException e) {
            if (!backends.containsKey(nsid) || !ConfiguredTarget.goesOn(e)) {
                backends.remove(nsid);
                var _ = opening.thenCompose(unused -> Background.call(() -> {
                    unused.close();
                    return true;
                }));
            }
            throw e;
        }
    }

    private void put() throws IOException {
        Subsystem.Builder builder = template.builder();
        backends.forEach((nsid, backend) ->
                builder.namespace(Namespace.builder(backend).nsid(nsid).build()));
        target.putSubsystem(builder.build());
    }

    private String name(int nsid) {
        return "namespace " + nsid + " of " + subsystem.nqn();
    }

    private String path(int nsid) {
        return storage.names.get(nsid - 1);
    }

    @Override
    public void close() throws IOException {
        target.close();
    }
}
