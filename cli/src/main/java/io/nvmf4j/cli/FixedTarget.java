package io.nvmf4j.cli;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.TargetStatus.NamespaceStatus;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** A target that the command line describes. A reload can only find that its storage has grown. Thread-safe. */
record FixedTarget(Target target, Subsystem subsystem, List<String> names, List<Backend> backends) implements Served {
    @Override
    public Optional<Path> configFile() {
        return Optional.empty();
    }

    @Override
    public List<Wanted> namespaces() {
        return IntStream.range(0, names.size())
                .mapToObj(i -> new Wanted(subsystem.nqn(), i + 1, names.get(i), Optional.empty()))
                .toList();
    }

    @Override
    public synchronized Reload reload(boolean dryRun) {
        Reload reload = new Reload(dryRun);
        try {
            Growth growth = new Growth();
            for (NamespaceStatus namespace : target.status().namespaces()) {
                String name = "namespace " + namespace.nsid() + " of " + subsystem.nqn();
                growth.add(name, backends.get(namespace.nsid() - 1), namespace.sizeBytes(), 0);
            }
            growth.apply(reload);
            if (!dryRun) {
                target.putSubsystem(subsystem);
            }
        } catch (IOException | RuntimeException e) {
            reload.errors.add(Failures.describe(e));
        }
        return reload;
    }

    @Override
    public void close() throws IOException {
        target.close();
    }
}
