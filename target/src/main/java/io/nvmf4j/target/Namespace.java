package io.nvmf4j.target;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.proto.NamespaceIds;
import io.nvmf4j.target.engine.DerivedIds;
import io.nvmf4j.target.engine.Limits;
import io.nvmf4j.target.engine.NamespaceSpec;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Describes one disk of a {@link Subsystem}. Immutable. */
public final class Namespace {
    private final Backend backend;
    private final int nsid;
    private final @Nullable UUID uuid;
    private final @Nullable UUID nguid;
    private final int anaGroup;

    private Namespace(Builder builder) {
        backend = builder.backend;
        nsid = builder.nsid;
        uuid = builder.uuid;
        nguid = builder.nguid;
        anaGroup = builder.anaGroup;
    }

    /** Starts a description of a namespace on this storage. The target that serves it closes the backend. */
    public static Builder builder(Backend backend) {
        return new Builder(backend);
    }

    NamespaceSpec toSpec(String nqn, int nextNsid) {
        NamespaceIds ids = new NamespaceIds(
                uuid != null ? uuid : DerivedIds.of("uuid", nqn, backend.identity()),
                nguid != null ? nguid : DerivedIds.of("nguid", nqn, backend.identity()),
                0);
        return new NamespaceSpec(nsid != 0 ? nsid : nextNsid, backend, ids, anaGroup);
    }

    /** Builds a {@link Namespace}. A value out of range throws {@link IllegalArgumentException}. Not thread-safe. */
    public static final class Builder {
        private final Backend backend;
        private int nsid;
        private @Nullable UUID uuid;
        private @Nullable UUID nguid;
        private int anaGroup = 1;

        private Builder(Backend backend) {
            this.backend = Objects.requireNonNull(backend);
        }

        /** The namespace id, from 1 to 1024. By default, one more than the highest before it in the subsystem. */
        public Builder nsid(int nsid) {
            this.nsid = Limits.require("the namespace id", nsid, 1, Limits.MAX_NSID);
            return this;
        }

        /** By default it is derived from the subsystem's NQN and the backend's identity. All zeroes leaves it out. */
        public Builder uuid(UUID uuid) {
            this.uuid = Objects.requireNonNull(uuid);
            return this;
        }

        /** By default it is derived from the subsystem's NQN and the backend's identity. All zeroes leaves it out. */
        public Builder nguid(UUID nguid) {
            this.nguid = Objects.requireNonNull(nguid);
            return this;
        }

        /** The group whose {@link AnaState} applies, from 1 (the default) to 128. */
        public Builder anaGroup(int group) {
            this.anaGroup = Limits.require("the ANA group", group, 1, Limits.MAX_ANA_GROUP);
            return this;
        }

        /** Returns the description. */
        public Namespace build() {
            return new Namespace(this);
        }
    }
}
