package io.nvmf4j.target;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.proto.admin.NamespaceIds;
import io.nvmf4j.target.internal.spec.NamespacePolicy;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.NamespaceSpec.Default;
import io.nvmf4j.target.internal.spec.TargetLimits;
import java.util.EnumSet;
import java.util.Objects;
import java.util.Set;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Describes one disk of a {@link Subsystem}. Immutable. */
public final class Namespace {
    private final Backend backend;
    private final int nsid;
    private final NamespaceIds ids;
    private final int anaGroup;
    private final NamespacePolicy policy;
    private final Set<Default> defaults;

    private Namespace(Builder builder) {
        backend = builder.backend;
        nsid = builder.nsid;
        ids = new NamespaceIds(builder.uuid, builder.nguid, 0);
        anaGroup = builder.anaGroup;
        policy = new NamespacePolicy(builder.reservations, builder.maxIops, builder.maxBytesPerSecond);
        defaults = Set.copyOf(builder.defaults);
    }

    /** Starts a description of a namespace on this storage. The target that serves it closes the backend. */
    public static Builder builder(Backend backend) {
        return new Builder(backend);
    }

    NamespaceSpec toSpec(String nqn, int nextNsid) {
        int id = nsid != 0 ? nsid : nextNsid;
        String identity = backend.identity();
        return new NamespaceSpec(id, backend, ids, anaGroup, policy, identity, defaults)
                .withNsid(id)
                .withIdentity(nqn, identity);
    }

    /** Builds a {@link Namespace}. A value out of range throws {@link IllegalArgumentException}. Not thread-safe. */
    public static final class Builder {
        private final Backend backend;
        private final Set<Default> defaults = EnumSet.allOf(Default.class);
        private int nsid;
        private @Nullable UUID uuid;
        private @Nullable UUID nguid;
        private int anaGroup;
        private boolean reservations;
        private long maxIops;
        private long maxBytesPerSecond;

        private Builder(Backend backend) {
            this.backend = Objects.requireNonNull(backend);
            this.reservations = backend.supportsReservations();
        }

        /**
         * The namespace id, from 1 to 1024. By default a backend that the subsystem serves already keeps its id, and any
         * other gets the first free one above those before it.
         */
        public Builder nsid(int nsid) {
            this.nsid = TargetLimits.require("the namespace id", nsid, 1, TargetLimits.MAX_NSID);
            defaults.remove(Default.NSID);
            return this;
        }

        /** By default it is derived from the subsystem's NQN and the backend's identity. All zeroes leaves it out. */
        public Builder uuid(UUID uuid) {
            this.uuid = Objects.requireNonNull(uuid);
            defaults.remove(Default.UUID);
            return this;
        }

        /** By default it is derived from the subsystem's NQN and the backend's identity. All zeroes leaves it out. */
        public Builder nguid(UUID nguid) {
            this.nguid = Objects.requireNonNull(nguid);
            defaults.remove(Default.NGUID);
            return this;
        }

        /**
         * The group whose {@link AnaState} applies, from 1 (the default) to 128. A Ceph image needs one of its own, and its
         * default is one more than its namespace id.
         */
        public Builder anaGroup(int group) {
            this.anaGroup = TargetLimits.require("the ANA group", group, 1, TargetLimits.MAX_ANA_GROUP);
            defaults.remove(Default.ANA_GROUP);
            return this;
        }

        /** Whether hosts may reserve the namespace. By default they may, if the backend can support it. */
        public Builder reservations(boolean offered) {
            if (offered && !backend.supportsReservations()) {
                throw new IllegalArgumentException(
                        backend + " cannot support reservations: switch them off for its namespace");
            }
            this.reservations = offered;
            return this;
        }

        /** The most commands a second, for all hosts together. Those beyond it wait. The default, 0, is no limit. */
        public Builder maxIops(long commandsPerSecond) {
            this.maxIops = requireRate("IOPS", commandsPerSecond, 1);
            return this;
        }

        /** The most bytes a second to read, write, compare and copy: at least 4096. The default, 0, is no limit. */
        public Builder maxBytesPerSecond(long bytesPerSecond) {
            this.maxBytesPerSecond = requireRate("bytes a second", bytesPerSecond, 4096);
            return this;
        }

        /** Returns the description. */
        public Namespace build() {
            return new Namespace(this);
        }

        private static long requireRate(String unit, long rate, long least) {
            if (rate != 0 && rate < least) {
                throw new IllegalArgumentException(
                        "the limit in " + unit + " must be at least " + least + ", or 0 for none, not " + rate);
            }
            return rate;
        }
    }
}
