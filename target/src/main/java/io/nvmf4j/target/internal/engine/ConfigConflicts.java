package io.nvmf4j.target.internal.engine;

import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.proto.Text;
import io.nvmf4j.target.internal.nvm.TargetNamespace;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds subsystems that cannot be served side by side. */
final class ConfigConflicts {
    private ConfigConflicts() {}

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
                requireUnique(
                        owners, name, "storage", Text.quote(namespace.backend().identity()));
                requireUnique(owners, name, "UUID", namespace.ids().uuid());
                requireUnique(owners, name, "NGUID", namespace.ids().nguid());
                if (namespace.backend() instanceof SharedStorage) {
                    requireOwnGroup(subsystem, namespace, name);
                }
            }
        }
    }

    /** A group has one state, and shared storage comes and goes by itself. */
    private static void requireOwnGroup(SubsystemSpec subsystem, NamespaceSpec shared, String name) {
        for (NamespaceSpec other : subsystem.namespaces()) {
            if (other.nsid() != shared.nsid() && other.anaGroup() == shared.anaGroup()) {
                throw new IllegalArgumentException(name + " needs an ANA group of its own, but namespace "
                        + other.nsid() + " is in group " + shared.anaGroup() + " too: give one of them another");
            }
        }
    }

    /** Throws if a namespace would be smaller than hosts know it, or would use storage that is about to be closed. */
    static void checkSuccession(NamespaceSpec wanted, List<TargetNamespace> served, List<TargetNamespace> closing) {
        long sizeBytes = wanted.backend().sizeBytes();
        for (TargetNamespace old : served) {
            boolean sameDisk =
                    old.spec.nsid() == wanted.nsid() && old.spec.ids().equals(wanted.ids());
            if (sameDisk && sizeBytes < old.sizeBytes()) {
                throw new IllegalArgumentException(old + " cannot shrink from " + old.sizeBytes() + " to " + sizeBytes
                        + " bytes, since hosts may have data there: remove it first, then add the smaller one");
            }
        }
        for (TargetNamespace old : closing) {
            if (old.spec.backend().equals(wanted.backend())) {
                throw new IllegalArgumentException("the backend of namespace " + wanted.nsid()
                        + " is being closed, as that of " + old + ": open the storage again once that has ended");
            }
        }
    }

    private static void requireUnique(Map<String, String> owners, String name, String kind, @Nullable Object value) {
        String other = value == null ? null : owners.put(kind + value, name);
        if (other != null) {
            throw new IllegalArgumentException(
                    other + " and " + name + " have the same " + kind + ", " + value + ": give each its own");
        }
    }
}
