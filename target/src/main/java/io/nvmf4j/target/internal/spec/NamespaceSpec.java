package io.nvmf4j.target.internal.spec;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.backends.channel.SharedStorage;
import io.nvmf4j.proto.admin.NamespaceIds;
import java.util.Set;
import java.util.UUID;

/**
 * The configuration of a namespace.
 *
 * @param identity the backend's identity, or the one that it had when it was first served
 * @param defaults the values that were not given, which the target may choose from what it has served before
 */
public record NamespaceSpec(
        int nsid,
        Backend backend,
        NamespaceIds ids,
        int anaGroup,
        NamespacePolicy policy,
        String identity,
        Set<Default> defaults) {
    /** A value that can be left out. */
    public enum Default {
        NSID,
        ANA_GROUP,
        UUID,
        NGUID
    }

    public NamespaceSpec {
        TargetLimits.require("the namespace id", nsid, 1, TargetLimits.MAX_NSID);
        int blockSize = backend.blockSize();
        if (blockSize < 512 || blockSize > 4096 || Integer.bitCount(blockSize) != 1) {
            throw new IllegalArgumentException(
                    "the block size of namespace " + nsid + " must be 512, 1024, 2048 or 4096, not " + blockSize);
        }
        if (backend.sizeBytes() < blockSize || backend.sizeBytes() % blockSize != 0) {
            throw new IllegalArgumentException("the size of namespace " + nsid + " must be one or more whole blocks of "
                    + blockSize + " bytes, not " + backend.sizeBytes());
        }
    }

    /** Returns a copy with this nsid, in that nsid's default ANA group unless a group was given. */
    public NamespaceSpec withNsid(int id) {
        int group = defaults.contains(Default.ANA_GROUP) ? defaultGroup(id) : anaGroup;
        return new NamespaceSpec(id, backend, ids, group, policy, identity, defaults);
    }

    /** Returns a copy in which the identifiers that were not given are derived from this identity. */
    public NamespaceSpec withIdentity(String nqn, String name) {
        NamespaceIds derived = new NamespaceIds(
                defaults.contains(Default.UUID) ? DerivedIds.of("uuid", nqn, name) : ids.uuid(),
                defaults.contains(Default.NGUID) ? DerivedIds.of("nguid", nqn, name) : ids.nguid(),
                ids.eui64());
        return new NamespaceSpec(nsid, backend, derived, anaGroup, policy, name, defaults);
    }

    /** Names its storage in the state directory. */
    public UUID storage() {
        return DerivedIds.of("storage", identity);
    }

    public boolean hasDerivedIds() {
        return defaults.contains(Default.UUID) || defaults.contains(Default.NGUID);
    }

    /** For shared storage the group depends only on the nsid, so that all targets of an image agree. */
    private int defaultGroup(int id) {
        if (!(backend instanceof SharedStorage)) {
            return 1;
        } else if (id >= TargetLimits.MAX_ANA_GROUP) {
            throw new IllegalArgumentException("namespace " + id
                    + " needs an ANA group of its own: name one, or use an id below " + TargetLimits.MAX_ANA_GROUP);
        }
        return id + 1;
    }

    /** Whether the two differ at most in their rate limits. */
    public boolean isSameDisk(NamespaceSpec other) {
        return nsid == other.nsid
                && backend.equals(other.backend)
                && ids.equals(other.ids)
                && anaGroup == other.anaGroup
                && policy.reservations() == other.policy.reservations();
    }
}
