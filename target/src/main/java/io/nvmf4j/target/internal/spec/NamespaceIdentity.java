package io.nvmf4j.target.internal.spec;

import io.nvmf4j.proto.admin.NamespaceIds;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/**
 * The identifiers by which hosts know a namespace, and the storage behind them. It needs no open backend, so the daemon
 * can check a change by the target's own rules before it makes it.
 *
 * @param storage any text that names this storage and no other
 */
public record NamespaceIdentity(String nqn, int nsid, NamespaceIds ids, String storage) {
    /**
     * Hosts follow the UUID and NGUID of a namespace. So those may not pass to other storage while their own storage is
     * served under another nsid. Both arguments describe the same subsystem.
     *
     * @return a sentence for each nsid that breaks this rule
     */
    public static Map<Integer, String> findMisplacedIds(List<NamespaceIdentity> before, List<NamespaceIdentity> after) {
        Map<Integer, NamespaceIdentity> byNsid = new HashMap<>();
        Map<String, NamespaceIdentity> byStorage = new HashMap<>();
        for (NamespaceIdentity next : after) {
            byNsid.put(next.nsid, next);
            byStorage.put(next.storage, next);
        }
        Map<Integer, String> problems = new TreeMap<>();
        for (NamespaceIdentity old : before) {
            NamespaceIdentity next = byNsid.get(old.nsid);
            NamespaceIdentity moved = byStorage.get(old.storage);
            if (next != null && moved != null && moved != next && next.hasIdsOf(old)) {
                problems.put(
                        next.nsid,
                        next + " has the identifiers of the storage that is now namespace " + moved.nsid
                                + ", so hosts would write to the wrong disk: move the UUID and NGUID with their storage,"
                                + " or add namespace " + moved.nsid + " in a later step");
            }
        }
        return problems;
    }

    private boolean hasIdsOf(NamespaceIdentity other) {
        return (ids.uuid() != null || ids.nguid() != null)
                && Objects.equals(ids.uuid(), other.ids.uuid())
                && Objects.equals(ids.nguid(), other.ids.nguid());
    }

    @Override
    public String toString() {
        return "namespace " + nsid + " of " + nqn;
    }
}
