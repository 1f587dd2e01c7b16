package io.nvmf4j.initiator;

import io.nvmf4j.core.trace.Trace;
import io.nvmf4j.core.transport.RdmaSettings;
import io.nvmf4j.initiator.internal.controller.HostSecrets;
import io.nvmf4j.initiator.internal.model.HostIdentity;
import io.nvmf4j.proto.chap.Secret;
import io.nvmf4j.proto.fabrics.Nqn;
import io.nvmf4j.proto.fabrics.NvmeUri;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;

/** How to connect, and how long to wait. Immutable. {@link Builder} explains each setting. No getter returns a key. */
public final class Options {
    /** No limit: what nvme-cli writes as -1. */
    public static final Duration FOREVER = Duration.ofNanos(Long.MAX_VALUE);

    static {
        HostSecrets.Sources.findWith(options ->
                new HostSecrets.Sources(options.settings.dhchapSecret, options.settings.dhchapControllerSecret));
    }

    private final Builder settings;
    private final HostIdentity identity;

    private Options(Builder settings) {
        this.settings = settings;
        this.identity = HostIdentity.resolve(
                settings.hostNqn, settings.hostId, Path.of("/"), System.getProperty("user.name", ""));
    }

    public static Options defaults() {
        return builder().build();
    }

    public static Builder builder() {
        return new Builder();
    }

    public Builder toBuilder() {
        return settings.copy();
    }

    /** The host NQN in use, whether it was set or is the default. */
    public String hostNqn() {
        return identity.nqn();
    }

    /** The id in use, whether it was set or is the default. */
    public UUID hostId() {
        return identity.id();
    }

    public Optional<String> sourceAddress() {
        return Optional.ofNullable(settings.sourceAddress);
    }

    /** The paths besides the address that is opened. */
    public List<URI> paths() {
        return List.copyOf(settings.paths);
    }

    public Duration keepAliveTimeout() {
        return settings.keepAliveTimeout;
    }

    public Duration reconnectDelay() {
        return settings.reconnectDelay;
    }

    public Duration controllerLossTimeout() {
        return settings.controllerLossTimeout;
    }

    public Duration fastIoFailTimeout() {
        return settings.fastIoFailTimeout;
    }

    public Duration connectTimeout() {
        return settings.connectTimeout;
    }

    public Duration commandTimeout() {
        return settings.commandTimeout;
    }

    public int ioQueues() {
        return settings.ioQueues;
    }

    public int polledQueues() {
        return settings.polledQueues;
    }

    public int queueSize() {
        return settings.queueSize;
    }

    public int typeOfService() {
        return settings.typeOfService;
    }

    /** Empty if the kernel chooses it. */
    public Optional<Duration> ackTimeout() {
        return Optional.ofNullable(settings.ackTimeout);
    }

    public boolean relaxedOrdering() {
        return settings.relaxedOrdering;
    }

    public boolean headerDigest() {
        return settings.headerDigest;
    }

    public boolean dataDigest() {
        return settings.dataDigest;
    }

    public PathPolicy pathPolicy() {
        return settings.pathPolicy;
    }

    public boolean acceptLostCache() {
        return settings.acceptLostCache;
    }

    public Optional<Path> traceFile() {
        return Optional.ofNullable(settings.traceFile);
    }

    public long maxTraceBytes() {
        return settings.maxTraceBytes;
    }

    /** Collects settings. Not thread-safe. A value out of range throws an {@link IllegalArgumentException} at once. */
    public static final class Builder {
        private static final Duration MILLISECOND = Duration.ofMillis(1);
        private static final Duration DAY = Duration.ofDays(1);
        private static final Duration DECADE = Duration.ofDays(3650);

        private final List<URI> paths = new ArrayList<>();
        private @Nullable String hostNqn;
        private @Nullable UUID hostId;
        private @Nullable Callable<String> dhchapSecret;
        private @Nullable Callable<String> dhchapControllerSecret;
        private @Nullable String sourceAddress;
        private Duration keepAliveTimeout = Duration.ofSeconds(5);
        private Duration reconnectDelay = Duration.ofSeconds(10);
        private Duration controllerLossTimeout = Duration.ofMinutes(10);
        private Duration fastIoFailTimeout = FOREVER;
        private Duration connectTimeout = Duration.ofSeconds(10);
        private Duration commandTimeout = Duration.ofSeconds(30);
        private int ioQueues = 1;
        private int polledQueues = 32;
        private int queueSize = 128;
        private int typeOfService = -1;
        private @Nullable Duration ackTimeout;
        private boolean relaxedOrdering = true;
        private boolean headerDigest;
        private boolean dataDigest;
        private PathPolicy pathPolicy = PathPolicy.FAILOVER;
        private boolean acceptLostCache;
        private @Nullable Path traceFile;
        private long maxTraceBytes = Trace.DEFAULT_BYTES;

        private Builder() {}

        /** The host NQN. Unless set, it is from {@code /etc/nvme/hostnqn}, or derived from the user and machine. */
        public Builder hostNqn(String value) {
            hostNqn = Nqn.require(value);
            return this;
        }

        /** The host id. Unless set, it is from {@code /etc/nvme/hostid}, or else derived from the host NQN. */
        public Builder hostId(UUID value) {
            if (value.equals(new UUID(0, 0))) {
                throw new IllegalArgumentException("the host id must not be all zeroes");
            }
            hostId = value;
            return this;
        }

        /** The key with which this host authenticates when a target asks, as {@code nvme gen-dhchap-key} prints it. */
        public Builder dhchapSecret(String value) {
            Secret.parse(HostSecrets.HOST, value);
            dhchapSecret = () -> value;
            return this;
        }

        /** The host's key from a file. It is read at each connect and reconnect, so it may change meanwhile. */
        public Builder dhchapSecret(Path file) {
            Objects.requireNonNull(file);
            dhchapSecret = () -> Secret.read(HostSecrets.HOST, file);
            return this;
        }

        /** The key that the target must prove that it has, or else it is refused. The host's key must be set too. */
        public Builder dhchapControllerSecret(String value) {
            Secret.parse(HostSecrets.CONTROLLER, value);
            dhchapControllerSecret = () -> value;
            return this;
        }

        /** The controller's key from a file, which is read at each connect and reconnect. */
        public Builder dhchapControllerSecret(Path file) {
            Objects.requireNonNull(file);
            dhchapControllerSecret = () -> Secret.read(HostSecrets.CONTROLLER, file);
            return this;
        }

        /** The local address to connect from, as nvme-cli's {@code --host-traddr}. Unless set, the route decides. */
        public Builder sourceAddress(String value) {
            if (value.isBlank()) {
                throw new IllegalArgumentException("the source address is empty: give an IP address of this machine");
            }
            sourceAddress = value;
            return this;
        }

        /** Adds a path to the same namespace, on either transport. It may leave out the NQN and the namespace id. */
        public Builder addPath(URI value) {
            paths.add(NvmeUri.of(value).toUri());
            return this;
        }

        /**
         * How long either end waits for a silent peer; 5 s unless set. Zero turns keep-alive off. A write that was
         * outstanding on a lost connection can then not be fenced by waiting, and may fail with an unknown outcome.
         */
        public Builder keepAliveTimeout(Duration value) {
            keepAliveTimeout = value.isZero() ? value : within("the keep-alive timeout", value, MILLISECOND, DAY);
            return this;
        }

        /** The pause between attempts to reconnect; 10 s unless set. The first pauses after a loss are shorter. */
        public Builder reconnectDelay(Duration value) {
            reconnectDelay = within("the reconnect delay", value, MILLISECOND, DAY);
            return this;
        }

        /**
         * How long a lost path is retried before it is given up; 10 minutes unless set. It may be {@link #FOREVER}.
         * With zero there is no reconnecting, and the loss of the last path fails pending calls at once.
         */
        public Builder controllerLossTimeout(Duration value) {
            controllerLossTimeout = limitOrForever("the controller loss timeout", value);
            return this;
        }

        /** How long I/O waits for a path before it fails, while reconnecting goes on; {@link #FOREVER} unless set. */
        public Builder fastIoFailTimeout(Duration value) {
            fastIoFailTimeout = limitOrForever("the fast I/O fail timeout", value);
            return this;
        }

        /**
         * How long the target may take for each stage of connecting; 10 s unless set. The host's own work does not
         * count. It gets six times as long, and at least a minute.
         */
        public Builder connectTimeout(Duration value) {
            connectTimeout = within("the connect timeout", value, MILLISECOND, DAY);
            return this;
        }

        /** How long a command may go unanswered before its controller counts as lost; 30 s unless set. */
        public Builder commandTimeout(Duration value) {
            commandTimeout = within("the command timeout", value, MILLISECOND, DAY);
            return this;
        }

        /** How many I/O queues serve the blocking and future APIs; 1 unless set. A target may grant fewer. */
        public Builder ioQueues(int value) {
            ioQueues = within("the number of I/O queues", value, 1, 1024);
            return this;
        }

        /** How many more queues to ask the target for, which bounds the open {@link IoQueue}s; 32 unless set. */
        public Builder polledQueues(int value) {
            polledQueues = within("the number of polled queues", value, 0, 4096);
            return this;
        }

        /** The entries of each queue of the blocking and future APIs; 128 unless set. A target may allow fewer. */
        public Builder queueSize(int value) {
            queueSize = within("the queue size", value, 2, 4096);
            return this;
        }

        /** The IP type of service of every connection, or -1 for the system's default. */
        public Builder typeOfService(int value) {
            typeOfService = within("the type of service", value, -1, 255);
            return this;
        }

        /**
         * How long a RoCE or InfiniBand device waits before it sends a packet again, from 8 µs to 60 s. It is rounded
         * up to 4.096 µs times a power of two. Unless set, the kernel chooses. Seven retries in a row end a connection.
         */
        public Builder ackTimeout(Duration value) {
            ackTimeout = RdmaSettings.requireAckTimeout(value);
            return this;
        }

        /** Whether RDMA devices may use PCIe relaxed ordering for data, which most machines need for full speed; on unless set. */
        public Builder relaxedOrdering(boolean value) {
            relaxedOrdering = value;
            return this;
        }

        /** Whether NVMe/TCP headers carry a checksum; off unless set. */
        public Builder headerDigest(boolean value) {
            headerDigest = value;
            return this;
        }

        /** Whether NVMe/TCP data carries a checksum; off unless set. */
        public Builder dataDigest(boolean value) {
            dataDigest = value;
            return this;
        }

        /** How commands are spread over paths; {@link PathPolicy#FAILOVER} unless set. */
        public Builder pathPolicy(PathPolicy value) {
            pathPolicy = Objects.requireNonNull(value);
            return this;
        }

        /**
         * If true, no {@link CacheLostException} is thrown; off unless set. Use it for a target whose cache is known to
         * outlive connections. Listeners are still told of each possible loss.
         */
        public Builder acceptLostCache(boolean value) {
            acceptLostCache = value;
            return this;
        }

        /**
         * Records the latest commands and responses, without their data, as pcapng for Wireshark; off unless set. A
         * trace already in the file is continued, and other content is refused. Devices in one JVM may share a file.
         */
        public Builder traceFile(Path value) {
            traceFile = Objects.requireNonNull(value);
            return this;
        }

        /** The largest size of the trace file, at least 256 KiB; 64 MiB unless set. */
        public Builder maxTraceBytes(long value) {
            maxTraceBytes = Trace.requireSize(value);
            return this;
        }

        public Options build() {
            if (dhchapControllerSecret != null && dhchapSecret == null) {
                throw new IllegalArgumentException("a target proves the controller's secret only to a host that has"
                        + " authenticated: give the host's secret too (--dhchap-secret)");
            }
            return new Options(copy());
        }

        private Builder copy() {
            Builder copy = new Builder();
            copy.paths.addAll(paths);
            copy.hostNqn = hostNqn;
            copy.hostId = hostId;
            copy.dhchapSecret = dhchapSecret;
            copy.dhchapControllerSecret = dhchapControllerSecret;
            copy.sourceAddress = sourceAddress;
            copy.keepAliveTimeout = keepAliveTimeout;
            copy.reconnectDelay = reconnectDelay;
            copy.controllerLossTimeout = controllerLossTimeout;
            copy.fastIoFailTimeout = fastIoFailTimeout;
            copy.connectTimeout = connectTimeout;
            copy.commandTimeout = commandTimeout;
            copy.ioQueues = ioQueues;
            copy.polledQueues = polledQueues;
            copy.queueSize = queueSize;
            copy.typeOfService = typeOfService;
            copy.ackTimeout = ackTimeout;
            copy.relaxedOrdering = relaxedOrdering;
            copy.headerDigest = headerDigest;
            copy.dataDigest = dataDigest;
            copy.pathPolicy = pathPolicy;
            copy.acceptLostCache = acceptLostCache;
            copy.traceFile = traceFile;
            copy.maxTraceBytes = maxTraceBytes;
            return copy;
        }

        private static Duration limitOrForever(String name, Duration value) {
            if (value.isNegative()) {
                throw new IllegalArgumentException(name + " must not be negative; Options.FOREVER means no limit");
            }
            return value.compareTo(DECADE) > 0 ? FOREVER : value;
        }

        private static Duration within(String name, Duration value, Duration least, Duration most) {
            if (value.compareTo(least) < 0 || value.compareTo(most) > 0) {
                throw new IllegalArgumentException(name + " must be from " + least.toMillis() + " ms to "
                        + most.toHours() + " hours, not " + value);
            }
            return value;
        }

        private static int within(String name, int value, int least, int most) {
            if (value < least || value > most) {
                throw new IllegalArgumentException(name + " must be from " + least + " to " + most + ", not " + value);
            }
            return value;
        }
    }
}
