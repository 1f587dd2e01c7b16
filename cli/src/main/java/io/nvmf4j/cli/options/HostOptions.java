package io.nvmf4j.cli.options;

import io.nvmf4j.daemon.config.Durations;
import io.nvmf4j.initiator.Options;
import io.nvmf4j.proto.Text;
import java.time.Duration;
import java.util.Optional;
import java.util.UUID;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The options for connecting to a target, with nvme-cli's names and units. */
public final class HostOptions {
    @Option(
            names = {"-q", "--hostnqn"},
            paramLabel = "NQN",
            description = "The host NQN. The default is the one in /etc/nvme/hostnqn, else one that is stable for this"
                    + " user and machine.")
    private Optional<String> hostNqn = Optional.empty();

    @Option(
            names = {"-I", "--hostid"},
            paramLabel = "UUID",
            description = "The host identifier. The default is the one in /etc/nvme/hostid, else one derived from the"
                    + " NQN.")
    private Optional<String> hostId = Optional.empty();

    @Option(
            names = {"-w", "--host-traddr"},
            paramLabel = "ADDRESS",
            description = "The local address to connect from. By default the routing table decides.")
    private Optional<String> sourceAddress = Optional.empty();

    @Option(
            names = {"-k", "--keep-alive-tmo"},
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "The keep-alive timeout (KATO): how long either end waits for a silent peer. The default is"
                    + " 5; 0 turns keep-alive off.")
    private Optional<Duration> keepAliveTimeout = Optional.empty();

    @Option(
            names = {"-c", "--reconnect-delay"},
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "The longest pause between attempts to reconnect. The default is 10.")
    private Optional<Duration> reconnectDelay = Optional.empty();

    @Option(
            names = {"-l", "--ctrl-loss-tmo"},
            paramLabel = "SECONDS",
            converter = Seconds.OrForever.class,
            description = "How long to keep trying a lost path. The default is 600, and 30 for selftest; 0 never"
                    + " reconnects, and -1 never gives up.")
    private Optional<Duration> controllerLossTimeout = Optional.empty();

    @Option(
            names = {"--fast-io-fail-tmo", "--fast_io_fail_tmo"},
            paramLabel = "SECONDS",
            converter = Seconds.OrForever.class,
            description = "How long I/O waits for a path before it fails. The default, -1, waits as long as the host"
                    + " tries to reconnect.")
    private Optional<Duration> fastIoFailTimeout = Optional.empty();

    @Option(
            names = {"-i", "--nr-io-queues"},
            paramLabel = "N",
            description = "The number of I/O queues for blocking and asynchronous calls. The default is 1, perf's"
                    + " --queues, or 64 in selftest's step with many queues.")
    public Optional<Integer> ioQueues = Optional.empty();

    @Option(
            names = {"-Q", "--queue-size"},
            paramLabel = "N",
            description = "The entries in each of those queues, from 2 to 4096. The default is 128, or enough for"
                    + " perf's --depth.")
    private Optional<Integer> queueSize = Optional.empty();

    @Option(
            names = {"-T", "--tos"},
            paramLabel = "N",
            description = "The IP type of service, from 0 to 255. The default, -1, is the system's.")
    private Optional<Integer> typeOfService = Optional.empty();

    @Option(
            names = "--ack-timeout",
            paramLabel = "TIME",
            description = "How long a RoCE or InfiniBand device waits before it sends a packet again, such as 4ms. The"
                    + " default is the kernel's.")
    private Optional<String> ackTimeout = Optional.empty();

    @Option(names = "--no-relaxed-ordering", description = "Do not let RDMA devices use PCIe relaxed ordering.")
    private boolean noRelaxedOrdering;

    @Option(
            names = {"-g", "--hdr-digest"},
            description = "Protect NVMe/TCP headers with a checksum.")
    private boolean headerDigest;

    @Option(
            names = {"-G", "--data-digest"},
            description = "Protect NVMe/TCP data with a checksum.")
    private boolean dataDigest;

    @Option(
            names = "--connect-timeout",
            paramLabel = "SECONDS",
            converter = Seconds.class,
            description = "How long the target may take for each stage of connecting. The default is 10.")
    private Optional<Duration> connectTimeout = Optional.empty();

    @Mixin
    private SecretOptions secrets = new SecretOptions();

    @Mixin
    public TraceOptions trace = new TraceOptions();

    /** Sets the options that were given, and leaves the others unchanged. */
    public Options.Builder applyTo(Options.Builder options) {
        hostNqn.ifPresent(options::hostNqn);
        hostId.map(HostOptions::uuid).ifPresent(options::hostId);
        sourceAddress.ifPresent(options::sourceAddress);
        keepAliveTimeout.ifPresent(options::keepAliveTimeout);
        reconnectDelay.ifPresent(options::reconnectDelay);
        controllerLossTimeout.ifPresent(options::controllerLossTimeout);
        fastIoFailTimeout.ifPresent(options::fastIoFailTimeout);
        ioQueues.ifPresent(options::ioQueues);
        queueSize.ifPresent(options::queueSize);
        typeOfService.ifPresent(options::typeOfService);
        ackTimeout.map(Durations::parse).ifPresent(options::ackTimeout);
        if (noRelaxedOrdering) {
            options.relaxedOrdering(false);
        }
        if (headerDigest) {
            options.headerDigest(true);
        }
        if (dataDigest) {
            options.dataDigest(true);
        }
        connectTimeout.ifPresent(options::connectTimeout);
        secrets.applyTo(options);
        trace.applyTo(options);
        return options;
    }

    /** {@code UUID.fromString} pads short groups with zeroes, so a typing error could give another host's id. */
    private static UUID uuid(String text) {
        if (!text.matches("\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}")) {
            throw new IllegalArgumentException(
                    "--hostid " + Text.quote(text) + " is not a UUID: give hex digits in groups of 8-4-4-4-12");
        }
        return UUID.fromString(text);
    }
}
