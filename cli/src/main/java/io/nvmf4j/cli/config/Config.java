package io.nvmf4j.cli.config;

import io.nvmf4j.backends.Backend;
import io.nvmf4j.target.AnaState;
import io.nvmf4j.target.HostKeys;
import io.nvmf4j.target.Listener;
import io.nvmf4j.target.Namespace;
import io.nvmf4j.target.Subsystem;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;

/**
 * A checked configuration. What is empty has the target's default. Immutable.
 *
 * @param keptOut a sentence for each host, by NQN, that cannot connect because its key file cannot be used
 */
public record Config(Settings settings, List<Port> ports, List<Export> exports, Map<String, String> keptOut) {
    public Stream<Volume> volumes() {
        return exports.stream().flatMap(export -> export.volumes().stream());
    }

    /** What only a restart can change. */
    public record Settings(
            Optional<Integer> reactors,
            Optional<Integer> maxQueues,
            Optional<Integer> maxTransferBytes,
            Optional<Path> stateDirectory,
            Optional<Path> control,
            Optional<String> metrics) {}

    /** A listener. */
    public record Port(
            URI address,
            Optional<Integer> id,
            Optional<Set<String>> subsystems,
            Map<Integer, AnaState> anaStates,
            List<URI> referrals) {
        public boolean offers(String nqn) {
            return subsystems.map(nqns -> nqns.contains(nqn)).orElse(true);
        }

        public Listener.Builder builder() {
            Listener.Builder builder = Listener.builder(address).waitForAddress();
            id.ifPresent(builder::portId);
            subsystems.ifPresent(builder::subsystems);
            anaStates.forEach(builder::anaState);
            referrals.forEach(builder::referral);
            return builder;
        }
    }

    /** A subsystem. */
    public record Export(
            String nqn,
            boolean anyHost,
            Optional<Map<String, Optional<HostKeys>>> hosts,
            Optional<String> serial,
            Optional<String> model,
            Optional<String> firmware,
            int minControllerId,
            int maxControllerId,
            Optional<Integer> maxIoQueues,
            List<Volume> volumes) {
        /** Without its namespaces. */
        public Subsystem.Builder builder() {
            Subsystem.Builder builder = Subsystem.builder(nqn).controllerIds(minControllerId, maxControllerId);
            if (anyHost) {
                builder.allowAnyHost();
            }
            hosts.ifPresent(listed -> {
                builder.allowHosts(listed.keySet());
                listed.forEach((host, keys) -> keys.ifPresent(present -> builder.allowHost(host, present)));
            });
            serial.ifPresent(builder::serial);
            model.ifPresent(builder::model);
            firmware.ifPresent(builder::firmware);
            maxIoQueues.ifPresent(builder::maxIoQueues);
            return builder;
        }
    }

    /** A namespace. An ANA group of 0 is the target's default. */
    public record Volume(
            int line,
            String nqn,
            int nsid,
            Storage storage,
            Optional<Long> sizeBytes,
            boolean create,
            Optional<UUID> uuid,
            Optional<UUID> nguid,
            int anaGroup,
            Optional<Boolean> reservations,
            long maxIops,
            long maxBytesPerSecond) {
        public String name() {
            return "namespace " + nsid + " of " + nqn;
        }

        /** The same in two configurations for storage that a reload keeps open. */
        public String key() {
            return nqn + "\n" + (storage.isInMemory() ? Integer.toString(nsid) : storage.name());
        }

        public Namespace on(Backend backend) {
            Namespace.Builder builder =
                    Namespace.builder(backend).nsid(nsid).maxIops(maxIops).maxBytesPerSecond(maxBytesPerSecond);
            if (anaGroup != 0) {
                builder.anaGroup(anaGroup);
            }
            uuid.ifPresent(builder::uuid);
            nguid.ifPresent(builder::nguid);
            reservations.ifPresent(builder::reservations);
            return builder.build();
        }
    }

    /** How a Ceph cluster is reached. */
    public record Ceph(Optional<Path> conf, Optional<String> user, Optional<Path> keyring) {}

    /**
     * How a namespace's storage is opened.
     *
     * @param backend as {@code serve} takes it, with a path made absolute
     * @param blockSize in bytes, or {@link #DEFAULT_BLOCKS} or {@link #FILESYSTEM_BLOCKS}
     */
    public record Storage(String backend, int blockSize, boolean readOnly, String engine, Ceph ceph) {
        public static final int DEFAULT_BLOCKS = 0;

        /** As nvmet: a device's own, and for a file its filesystem's, up to 4096. */
        public static final int FILESYSTEM_BLOCKS = -1;

        public boolean isPath() {
            return backend.startsWith("/");
        }

        public boolean isImage() {
            return backend.startsWith("rbd:");
        }

        /** Tells apart images of one name in two clusters. */
        String name() {
            return backend + ceph.conf().map(file -> " in " + file).orElse("");
        }

        public boolean isInMemory() {
            return backend.startsWith("mem:") || backend.startsWith("null:");
        }
    }
}
