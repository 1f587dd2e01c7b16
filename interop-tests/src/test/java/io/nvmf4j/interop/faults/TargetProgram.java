package io.nvmf4j.interop.faults;

import io.nvmf4j.backends.Backends;
import io.nvmf4j.target.Subsystem;
import io.nvmf4j.target.Target;
import io.nvmf4j.target.engine.Engine;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;

/** A process that serves one file as {@code nvmf4j serve} does, and can also say what its pools hold. */
final class TargetProgram {
    private Target target;

    private TargetProgram() {}

    public static void main(String[] arguments) {
        Orders.follow(new TargetProgram()::run);
    }

    private Object run(String verb, List<String> words) throws Exception {
        return switch (verb) {
            case "serve" -> {
                Path file = Path.of(words.get(0));
                target = Target.builder()
                        .listen(URI.create(words.get(1)))
                        .reactors(2)
                        .stateDirectory(file.resolveSibling("state"))
                        .subsystem(Subsystem.builder("nqn.2026-12.org.example:kills")
                                .namespace(Backends.file(file).open())
                                .build())
                        .start();
                yield target.devices().getFirst();
            }
            case "census" ->
                Census.take(
                        ((Engine) Census.field(target, "engine")).heldPages().get());
            default -> throw new IllegalArgumentException("unknown order " + verb);
        };
    }
}
