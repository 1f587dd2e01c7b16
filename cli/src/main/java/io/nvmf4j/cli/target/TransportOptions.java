package io.nvmf4j.cli.target;

import io.nvmf4j.daemon.config.Durations;
import io.nvmf4j.daemon.config.ListenerConfig;
import io.nvmf4j.daemon.config.TransportConfig;
import io.nvmf4j.proto.fabrics.NvmeUri;
import io.nvmf4j.proto.fabrics.TransportType;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import picocli.CommandLine.Option;

/** The flags of {@code serve} that go to the transports. */
final class TransportOptions {
    @Option(
            names = "--in-capsule-data-size",
            paramLabel = "SIZE",
            description = "The largest write that a host may send along with its command: 0, or a multiple of 4k up"
                    + " to 32k. The default is 4k.")
    private Optional<String> inCapsuleSize = Optional.empty();

    @Option(names = "--no-relaxed-ordering", description = "On RDMA, keep the PCIe writes to buffers in order.")
    private boolean strictOrdering;

    @Option(names = "--no-shared-receive-queues", description = "On RDMA, give each queue its own receive buffers.")
    private boolean ownReceives;

    @Option(
            names = {"-T", "--tos"},
            paramLabel = "N",
            description = "The IP type of service of each listener, from 0 to 255. The default is the system's.")
    private Optional<Integer> typeOfService = Optional.empty();

    @Option(
            names = "--ack-timeout",
            paramLabel = "TIME",
            description = "How long the device of each RDMA listener waits before it sends a packet again, such as"
                    + " 4ms. The default is the kernel's.")
    private Optional<String> ackTimeout = Optional.empty();

    TransportConfig config() {
        return new TransportConfig(
                inCapsuleSize.map(TransportConfig::parseInCapsuleBytes),
                strictOrdering ? Optional.of(false) : Optional.empty(),
                ownReceives ? Optional.of(false) : Optional.empty());
    }

    /** Throws if a flag would have no effect on these listeners. */
    void requireUsedBy(List<URI> listeners) {
        if (ackTimeout.isPresent() && listeners.stream().noneMatch(TransportOptions::isRdma)) {
            throw new IllegalArgumentException(
                    "--ack-timeout is for RDMA: add --listen nvme+rdma://HOST, or leave it out");
        }
    }

    ListenerConfig listener(URI address, boolean waitsForAddress) {
        return new ListenerConfig(
                address,
                Optional.empty(),
                Optional.empty(),
                Map.of(),
                List.of(),
                typeOfService,
                ackTimeout.filter(_ -> isRdma(address)).map(Durations::parse),
                waitsForAddress);
    }

    private static boolean isRdma(URI listener) {
        return NvmeUri.of(listener).endpoint().transport() == TransportType.RDMA;
    }
}
