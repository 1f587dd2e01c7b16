package io.nvmf4j.target.internal.spec;

import io.nvmf4j.proto.Text;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;

/**
 * Finds namespaces with the same storage, UUID or NGUID. Each call takes time in proportion to one subsystem, however many
 * there are. One thread owns it.
 */
public final class IdentityIndex {
    private record Key(String kind, Object value) {}

    private final Map<Key, NamespaceIdentity> owners = new HashMap<>();
    private final Map<String, List<NamespaceIdentity>> bySubsystem = new HashMap<>();

    /**
     * Checks the namespaces that one subsystem is to have, against each other and against the other subsystems.
     *
     * @return a sentence for each nsid that repeats a value. Of two namespaces in the list, that is the later one.
     */
    public Map<Integer, String> findDuplicates(List<NamespaceIdentity> namespaces) {
        Map<Key, NamespaceIdentity> own = new HashMap<>();
        Map<Integer, String> problems = new TreeMap<>();
        for (NamespaceIdentity namespace : namespaces) {
            for (Key key : keysOf(namespace)) {
                NamespaceIdentity other = owners.get(key);
                if (other == null || other.nqn().equals(namespace.nqn())) {
                    other = own.putIfAbsent(key, namespace);
                }
                if (other != null) {
                    Object value = key.value instanceof String text ? Text.quote(text) : key.value;
                    problems.putIfAbsent(
                            namespace.nsid(),
                            other + " and " + namespace + " have the same " + key.kind + ", " + value
                                    + ": give each its own");
                }
            }
        }
        return problems;
    }

    /** Replaces the namespaces of one subsystem. */
    public void put(String nqn, List<NamespaceIdentity> namespaces) {
        remove(nqn);
        bySubsystem.put(nqn, namespaces);
        namespaces.forEach(namespace -> keysOf(namespace).forEach(key -> owners.putIfAbsent(key, namespace)));
    }

    public void remove(String nqn) {
        for (NamespaceIdentity old : bySubsystem.getOrDefault(nqn, List.of())) {
            keysOf(old).forEach(key -> owners.remove(key, old));
        }
        bySubsystem.remove(nqn);
    }

    private static List<Key> keysOf(NamespaceIdentity namespace) {
        List<Key> keys = new ArrayList<>(List.of(new Key("storage", namespace.storage())));
        Optional.ofNullable(namespace.ids().uuid()).ifPresent(id -> keys.add(new Key("UUID", id)));
        Optional.ofNullable(namespace.ids().nguid()).ifPresent(id -> keys.add(new Key("NGUID", id)));
        return keys;
    }
}
