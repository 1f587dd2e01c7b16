package io.nvmf4j.target;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.proto.Text;
import io.nvmf4j.proto.admin.IdentifyController;
import io.nvmf4j.proto.fabrics.ConnectData;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.target.internal.spec.Credentials;
import io.nvmf4j.target.internal.spec.DerivedIds;
import io.nvmf4j.target.internal.spec.NamespaceSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec;
import io.nvmf4j.target.internal.spec.SubsystemSpec.Access;
import io.nvmf4j.target.internal.spec.TargetLimits;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** Describes a named set of namespaces, and the hosts that may use them. Immutable. */
public final class Subsystem {
    final SubsystemSpec spec;

    private Subsystem(SubsystemSpec spec) {
        this.spec = spec;
    }

    /** Starts a description. Until hosts are allowed, only listeners on loopback offer the subsystem. */
    public static Builder builder(String nqn) {
        return new Builder(nqn);
    }

    /** The name that hosts connect to. */
    public String nqn() {
        return spec.nqn();
    }

    /** Builds a {@link Subsystem}. A value that cannot work throws {@link IllegalArgumentException}. Not thread-safe. */
    public static final class Builder {
        private final String nqn;
        private final TreeMap<Integer, NamespaceSpec> namespaces = new TreeMap<>();
        private final Set<String> hosts = new HashSet<>();
        private final Map<String, Credentials> credentials = new HashMap<>();
        private boolean anyHost;
        private boolean listsHosts;
        private int minControllerId = 1;
        private int maxControllerId = ConnectData.MAX_CONTROLLER_ID;
        private String serial;
        private String model = "nvmf4j";
        private String firmware = SubsystemSpec.DEFAULT_FIRMWARE;
        private int maxIoQueues = TargetLimits.MAX_IO_QUEUES_PER_CONTROLLER;

        private Builder(String nqn) {
            if (Nqn.require(nqn).equals(Nqn.DISCOVERY)) {
                throw new IllegalArgumentException(nqn + " is the discovery service's own name: choose another NQN");
            }
            this.nqn = nqn;
            this.serial = DerivedIds.serial(nqn);
        }

        /** Adds a namespace with the next id and derived identifiers. The target that serves it closes the backend. */
        public Builder namespace(Backend backend) {
            return namespace(Namespace.builder(backend).build());
        }

        /** Adds a namespace. */
        public Builder namespace(Namespace namespace) {
            NamespaceSpec spec = namespace.toSpec(nqn, namespaces.isEmpty() ? 1 : namespaces.lastKey() + 1);
            if (namespaces.putIfAbsent(spec.nsid(), spec) != null) {
                throw new IllegalArgumentException(
                        nqn + " has two namespaces with id " + spec.nsid() + ": renumber one");
            }
            return this;
        }

        /** Admits the host with this NQN. The name is not authenticated: any machine that can connect may use it. */
        public Builder allowHost(String hostNqn) {
            hosts.add(Nqn.require(hostNqn));
            return this;
        }

        /**
         * Admits the host with this NQN once it has proved that it has its key. Changing the keys of a running target disturbs
         * no connection; a host that connected without any is disconnected, so that it has to authenticate.
         */
        public Builder allowHost(String hostNqn, HostKeys keys) {
            Credentials earlier = credentials.putIfAbsent(Nqn.require(hostNqn), keys.credentials);
            if (earlier != null && !earlier.equals(keys.credentials)) {
                throw new IllegalArgumentException(nqn + " has two sets of keys for " + hostNqn + ": keep one");
            }
            return allowHost(hostNqn);
        }

        /** Admits these hosts. With an empty collection, and no other call, it admits none at all, even on loopback. */
        public Builder allowHosts(Collection<String> hostNqns) {
            hostNqns.forEach(this::allowHost);
            listsHosts = true;
            return this;
        }

        /** Admits every host that can reach a listener. */
        public Builder allowAnyHost() {
            anyHost = true;
            return this;
        }

        /** The controller ids to hand out, within 1 to 65519. Targets that serve one subsystem need ranges of their own. */
        public Builder controllerIds(int min, int max) {
            minControllerId = TargetLimits.require("the lowest controller id", min, 1, ConnectData.MAX_CONTROLLER_ID);
            maxControllerId =
                    TargetLimits.require("the highest controller id", max, min, ConnectData.MAX_CONTROLLER_ID);
            return this;
        }

        /** Up to 20 ASCII characters. By default it is derived from the NQN. */
        public Builder serial(String serial) {
            this.serial = ascii("serial number", serial, IdentifyController.SN.sizeBytes());
            return this;
        }

        /** Up to 40 ASCII characters. The default is {@code nvmf4j}. */
        public Builder model(String model) {
            this.model = ascii("model", model, IdentifyController.MN.sizeBytes());
            return this;
        }

        /** The firmware revision: up to 8 ASCII characters. The default is {@code 1}. */
        public Builder firmware(String revision) {
            this.firmware = ascii("firmware revision", revision, IdentifyController.FR.sizeBytes());
            return this;
        }

        /** The most I/O queues that a controller is granted, from 1 to 128 (the default). */
        public Builder maxIoQueues(int count) {
            maxIoQueues =
                    TargetLimits.require("the most I/O queues", count, 1, TargetLimits.MAX_IO_QUEUES_PER_CONTROLLER);
            return this;
        }

        /** Returns the description. */
        public Subsystem build() {
            if (anyHost && !hosts.isEmpty()) {
                throw new IllegalArgumentException(nqn + " both lists hosts and allows any host: choose one");
            }
            Access access =
                    anyHost ? Access.ANY_HOST : hosts.isEmpty() && !listsHosts ? Access.LOOPBACK : Access.LISTED_HOSTS;
            return new Subsystem(new SubsystemSpec(
                    nqn,
                    List.copyOf(namespaces.values()),
                    access,
                    Set.copyOf(hosts),
                    minControllerId,
                    maxControllerId,
                    serial,
                    model,
                    firmware,
                    maxIoQueues,
                    Map.copyOf(credentials)));
        }

        private static String ascii(String what, String text, int maxLength) {
            if (text.isBlank() || text.length() > maxLength || !text.chars().allMatch(c -> c >= ' ' && c <= '~')) {
                throw new IllegalArgumentException("the " + what + " " + Text.quote(text) + " must be 1 to " + maxLength
                        + " printable ASCII characters");
            }
            return text;
        }
    }
}
