package io.nvmf4j.target.engine;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.proto.NamespaceIds;

/** A namespace as it was asked for. */
public record NamespaceSpec(int nsid, Backend backend, NamespaceIds ids, int anaGroup) {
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
}
