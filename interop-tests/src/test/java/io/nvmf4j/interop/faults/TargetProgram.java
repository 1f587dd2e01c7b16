package io.nvmf4j.interop.faults;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.internal.engine.TargetEngine;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;

/** A program that serves files as {@code nvmf4j serve} does, and also reports its {@link ResourceUsage}. */
final class TargetProgram {
    static final String NQN = "nqn.2026-12.org.example:faults";

    private Target target;

    public static void main(String[] arguments) {
        LineProtocol.serve(new TargetProgram()::run);
    }

    Object run(String verb, List<String> words) throws Exception {
        return switch (verb) {
            case "serve" -> serve(Path.of(words.getFirst()), words.subList(1, words.size()));
            case "stop" -> {
                target.close();
                yield "";
            }
            case "resource-usage" ->
                ResourceUsage.take(((TargetEngine) ResourceUsage.field(target, "engine"))
                        .heldPages()
                        .get());
            default -> throw new IllegalArgumentException("unknown request " + verb);
        };
    }

    private URI serve(Path stateDirectory, List<String> filesAndListeners) throws IOException {
        Target.Builder builder = Target.builder().reactors(2).stateDirectory(stateDirectory);
        Subsystem.Builder subsystem = Subsystem.builder(NQN).allowAnyHost();
        for (String word : filesAndListeners) {
            if (word.startsWith("nvme+")) {
                builder.listen(URI.create(word));
            } else {
                subsystem.namespace(Backends.file(Path.of(word)).open());
            }
        }
        target = builder.subsystem(subsystem.build()).start();
        return target.devices().getFirst();
    }
}
