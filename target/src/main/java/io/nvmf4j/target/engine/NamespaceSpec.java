package io.nvmf4j.target.engine;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.proto.NamespaceIds;

/** A namespace as it was asked for. */
public record NamespaceSpec(int nsid, Backend backend, NamespaceIds ids, int anaGroup, NamespacePolicy policy) {
    public NamespaceSpec {
        Limits.require("the namespace id", nsid, 1, Limits.MAX_NSID);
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

    /** With every feature that the backend can support, and no rate limit. */
    public NamespaceSpec(int nsid, Backend backend, NamespaceIds ids, int anaGroup) {
        this(nsid, backend, ids, anaGroup, new NamespacePolicy(backend.supportsReservations(), 0, 0));
    }

    /** Whether hosts would see no difference but in speed. */
    boolean isSameDisk(NamespaceSpec other) {
        return nsid == other.nsid
                && backend.equals(other.backend)
                && ids.equals(other.ids)
                && anaGroup == other.anaGroup
                && policy.reservations() == other.policy.reservations();
    }
}
