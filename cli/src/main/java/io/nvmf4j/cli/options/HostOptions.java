package io.nvmf4j.cli.options;

import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import java.time.Duration;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** How to connect, under nvme-cli's names and in its units. The main thread owns it. */
public final class HostOptions {
    @Option(
            names = {"-q", "--hostnqn"},
            order = 200,
            paramLabel = "NQN",
            description = "This host's name. The default is the one in /etc/nvme/hostnqn, else one that is stable for"
                    + " this user and machine.")
    private @Nullable String hostNqn;

    @Option(
            names = {"-I", "--hostid"},
            order = 201,
            paramLabel = "UUID",
            description = "This host's id. The default is the one in /etc/nvme/hostid, else one derived from its name.")
    private @Nullable String hostId;

    @Option(
            names = {"-w", "--host-traddr"},
            order = 202,
            paramLabel = "ADDRESS",
            description = "The local address to connect from. The default is the route's.")
    private @Nullable String sourceAddress;

    @Option(
            names = {"-k", "--keep-alive-tmo"},
            order = 203,
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "How long either end waits for a silent peer. The default is 5; 0 turns keep-alive off.")
    private @Nullable Duration keepAliveTimeout;

    @Option(
            names = {"-c", "--reconnect-delay"},
            order = 204,
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "The longest pause between attempts to reconnect. The default is 10.")
    private @Nullable Duration reconnectDelay;

    @Option(
            names = {"-l", "--ctrl-loss-tmo"},
            order = 205,
            paramLabel = "SECONDS",
            converter = Seconds.OrForever.class,
            description = "How long to keep trying a lost path. The default is 600; 0 never reconnects, and -1 never"
                    + " gives up.")
    private @Nullable Duration controllerLossTimeout;

    @Option(
            names = {"--fast-io-fail-tmo", "--fast_io_fail_tmo"},
            order = 206,
            paramLabel = "SECONDS",
            converter = Seconds.OrForever.class,
            description = "How long I/O waits for a path before it fails. The default, -1, is as long as reconnecting"
                    + " goes on.")
    private @Nullable Duration fastIoFailTimeout;

    @Option(
            names = {"-i", "--nr-io-queues"},
            order = 207,
            paramLabel = "N",
            description = "The number of I/O queues behind blocking and asynchronous calls. The default is 1, or"
                    + " perf's --queues.")
    public @Nullable Integer ioQueues;

    @Option(
            names = {"-Q", "--queue-size"},
            order = 208,
            paramLabel = "N",
            description = "The entries in each of those queues, from 2 to 4096. The default is 128, or enough for"
                    + " perf's --depth.")
    private @Nullable Integer queueSize;

    @Option(
            names = {"-T", "--tos"},
            order = 209,
            paramLabel = "N",
            description = "The IP type of service, from 0 to 255. The default, -1, is the system's.")
    private @Nullable Integer typeOfService;

    @Option(
            names = {"-g", "--hdr-digest"},
            order = 210,
            description = "Protect NVMe/TCP headers with a checksum.")
    private boolean headerDigest;

    @Option(
            names = {"-G", "--data-digest"},
            order = 211,
            description = "Protect NVMe/TCP data with a checksum.")
    private boolean dataDigest;

    @Option(
            names = "--connect-timeout",
            order = 212,
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "The deadline of each stage of connecting. The default is 10.")
    private @Nullable Duration connectTimeout;

    @Mixin
    private SecretOptions secrets = new SecretOptions();

    @Mixin
    public TraceOptions trace = new TraceOptions();

    /** Sets what was given, and leaves the rest as it is. */
    public Options.Builder applyTo(Options.Builder options) {
        if (hostNqn != null) {
            options.hostNqn(hostNqn);
        }
        if (hostId != null) {
            options.hostId(uuid(hostId));
        }
        if (sourceAddress != null) {
            options.sourceAddress(sourceAddress);
        }
        if (keepAliveTimeout != null) {
            options.keepAliveTimeout(keepAliveTimeout);
        }
        if (reconnectDelay != null) {
            options.reconnectDelay(reconnectDelay);
        }
        if (controllerLossTimeout != null) {
            options.controllerLossTimeout(controllerLossTimeout);
        }
        if (fastIoFailTimeout != null) {
            options.fastIoFailTimeout(fastIoFailTimeout);
        }
        if (ioQueues != null) {
            options.ioQueues(ioQueues);
        }
        if (queueSize != null) {
            options.queueSize(queueSize);
        }
        if (typeOfService != null) {
            options.typeOfService(typeOfService);
        }
        if (headerDigest) {
            options.headerDigest(true);
        }
        if (dataDigest) {
            options.dataDigest(true);
        }
        if (connectTimeout != null) {
            options.connectTimeout(connectTimeout);
        }
        secrets.applyTo(options);
        trace.applyTo(options);
        return options;
    }

    /** {@code UUID.fromString} alone would pad a mistyped id into another host's. */
    private static UUID uuid(String text) {
        if (!text.matches("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}")) {
            throw new IllegalArgumentException(
                    "--hostid " + Text.quote(text) + " is not a UUID: give hex digits in groups of 8-4-4-4-12");
        }
        return UUID.fromString(text);
    }
}
