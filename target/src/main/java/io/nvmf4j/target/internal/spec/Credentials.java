package io.nvmf4j.target.internal.spec;

import io.nvmf4j.proto.chap.DhGroup;
import io.nvmf4j.proto.chap.Hash;
import io.nvmf4j.proto.chap.Secret;
import org.jspecify.annotations.Nullable;

/** One host's keys, and the weakest hash and group that it may use. */
public record Credentials(Secret hostKey, @Nullable Secret controllerKey, Hash hash, DhGroup group) {
    @Override
    public String toString() {
        return (controllerKey == null ? "one-way, " : "mutual, ") + hash + ", " + group;
    }
}
