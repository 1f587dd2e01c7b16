package io.nvmf4j.target.internal.engine;

import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.target.internal.spec.IdentityIndex;
import io.nvmf4j.target.internal.spec.NamespaceFaults;
import io.nvmf4j.target.internal.spec.NamespaceIdentity;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Finds namespaces that cannot be served side by side. The control reactor owns it. */
final class ConfigConflicts {
    private final IdentityIndex index = new IdentityIndex();

    /** Checks a target's first configuration, and throws an {@link IllegalArgumentException} that names both parties. */
    static void checkAll(List<SubsystemSpec> subsystems) {
        ConfigConflicts conflicts = new ConfigConflicts();
        Set<String> nqns = new HashSet<>();
        for (SubsystemSpec subsystem : subsystems) {
            if (!nqns.add(subsystem.nqn())) {
                throw new IllegalArgumentException("two subsystems are named " + subsystem.nqn() + ": rename one");
            }
            NamespaceFaults faults = new NamespaceFaults();
            conflicts.check(subsystem.nqn(), subsystem.namespaces(), faults);
            faults.throwIfAny();
            conflicts.onServed(subsystem);
        }
    }

    /** Checks the namespaces that one subsystem is to have. If two of them conflict, the later in the list is at fault. */
    void check(String nqn, List<NamespaceSpec> namespaces, NamespaceFaults faults) {
        index.findDuplicates(identities(nqn, namespaces)).forEach(faults::refuse);
        // An ANA group has one state, and shared storage becomes inaccessible by itself.
        Map<Integer, NamespaceSpec> byGroup = new HashMap<>();
        for (NamespaceSpec namespace : namespaces) {
            NamespaceSpec first = byGroup.putIfAbsent(namespace.anaGroup(), namespace);
            if (first != null && (isShared(first) || isShared(namespace))) {
                NamespaceSpec shared = isShared(first) ? first : namespace;
                faults.refuse(
                        namespace.nsid(),
                        "namespace " + shared.nsid() + " of " + nqn + " needs an ANA group of its own, but namespace "
                                + (shared == first ? namespace : first).nsid() + " is in group " + shared.anaGroup()
                                + " too: give one of them another");
            }
        }
    }

    void onServed(SubsystemSpec subsystem) {
        index.put(subsystem.nqn(), identities(subsystem.nqn(), subsystem.namespaces()));
    }

    void onRemoved(String nqn) {
        index.remove(nqn);
    }

    private static boolean isShared(NamespaceSpec namespace) {
        return namespace.backend() instanceof SharedStorage;
    }

    private static List<NamespaceIdentity> identities(String nqn, List<NamespaceSpec> namespaces) {
        return namespaces.stream()
                .map(spec -> new NamespaceIdentity(
                        nqn, spec.nsid(), spec.ids(), spec.backend().identity()))
                .toList();
    }
}
