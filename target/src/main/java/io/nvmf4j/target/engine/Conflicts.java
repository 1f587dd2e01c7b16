package io.nvmf4j.target.engine;

import io.nvmf4j.proto.Text;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds subsystems that cannot be served side by side. */
final class Conflicts {
    private Conflicts() {}

    /** Throws an {@link IllegalArgumentException} that names both parties. */
    static void check(List<SubsystemSpec> subsystems) {
        Set<String> nqns = new HashSet<>();
        Map<String, String> owners = new HashMap<>();
        for (SubsystemSpec subsystem : subsystems) {
            if (!nqns.add(subsystem.nqn())) {
                throw new IllegalArgumentException("two subsystems are named " + subsystem.nqn() + ": rename one");
            }
            for (NamespaceSpec namespace : subsystem.namespaces()) {
                String name = "namespace " + namespace.nsid() + " of " + subsystem.nqn();
                claim(owners, name, "storage", Text.quote(namespace.backend().identity()));
                claim(owners, name, "UUID", namespace.ids().uuid());
                claim(owners, name, "NGUID", namespace.ids().nguid());
            }
        }
    }

    private static void claim(Map<String, String> owners, String name, String kind, @Nullable Object value) {
        String other = value == null ? null : owners.put(kind + value, name);
        if (other != null) {
            throw new IllegalArgumentException(
                    other + " and " + name + " have the same " + kind + ", " + value + ": give each its own");
        }
    }
}
