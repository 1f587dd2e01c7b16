package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.target.Namespace;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;

/**
 * A target that the command line describes. A reload can only find that its storage has grown or was replaced. Thread-safe.
 *
 * @param backends in the order of their nsids; a reload alters it
 */
record FixedTarget(
        Target target, Subsystem subsystem, BackendOptions storage, List<Backend> backends, Template template)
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
        return IntStream.range(0, storage.names.size())
                .mapToObj(i -> new Wanted(subsystem.nqn(), i + 1, storage.names.get(i), Optional.empty()))
                .toList();
    }

    @Override
    public synchronized Reload reload(boolean dryRun) {
        Reload reload = new Reload(dryRun);
        try {
            List<StorageCheck> checks = IntStream.range(0, backends.size())
                    .mapToObj(i -> StorageCheck.start(backends.get(i), storage.names.get(i)))
                    .toList();
            StorageCheck.await(checks);
            Growth growth = new Growth();
            for (NamespaceStatus namespace : target.status().namespaces()) {
                String name = "namespace " + namespace.nsid() + " of " + subsystem.nqn();
                int index = namespace.nsid() - 1;
                if (namespace.closing()) {
                    continue;
                }
                if (checks.get(index).isReplaced()) {
                    replace(index, name, reload);
                } else {
                    growth.add(name, checks.get(index), namespace.sizeBytes(), 0);
                    namespace
                            .flushFailure()
                            .ifPresent(failure -> reload.warnings.add(name + " cannot be flushed: " + failure));
                }
            }
            growth.apply(reload);
            if (!dryRun) {
                put(backends);
            }
        } catch (IOException | RuntimeException e) {
            reload.errors.add(Failures.describe(e));
        }
        return reload;
    }

    private void replace(int index, String name, Reload reload) throws IOException {
        String path = storage.names.get(index);
        if (!reload.dryRun) {
            CompletableFuture<Backend> opening = Background.call(() -> storage.open(path));
            Background.await(List.of(opening), Transition.OPENING_TIME);
            List<Backend> next = new ArrayList<>(backends);
            try {
                next.set(index, Background.result(opening));
                put(next);
            } catch (IOException | IllegalArgumentException e) {
                if (!ConfiguredTarget.goesOn(e)) {
                    var _ = opening.thenCompose(unused -> Background.call(() -> {
                        unused.close();
                        return true;
                    }));
                    throw e;
                }
                reload.errors.add(Failures.describe(e));
            }
            backends.set(index, next.get(index));
        }
        reload.changes.add(StorageCheck.describeReplacement(name, path));
    }

    private void put(List<Backend> all) throws IOException {
        Subsystem.Builder builder = template.builder();
        for (int i = 0; i < all.size(); i++) {
            builder.namespace(Namespace.builder(all.get(i)).nsid(i + 1).build());
        }
        target.putSubsystem(builder.build());
    }

    @Override
    public void close() throws IOException {
        target.close();
    }
}
